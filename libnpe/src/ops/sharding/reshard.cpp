// Each core reads its new shard together from the old ones.

#include "ops/definition.hpp"
#include "ops/sharding/shard_moves.hpp"

namespace npe::detail::ops {

struct Reshard : Definition<Reshard> {
  static Signature describe() {
    return {.functions = {"reshard"},
            .op_codes = {{"reshard", "reshard"}},
            .positional = {"memory", "output_tensor"}};
  }

  void from_report(ReportedCall& call) override { call.changes_shards = true; }

  void lower(KernelSet& kernels) const override {
    gather_shards(kernels, [&](std::int64_t row, std::int64_t column) {
      return Source{kernels.inputs.data(), row, column, kernels.output().width() - column};
    });
  }
};

template std::shared_ptr<const Attributes> defaults_of<Reshard>();

}  // namespace npe::detail::ops
