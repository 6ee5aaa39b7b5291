// A copy, which computes only if it changes the type.

#include "ops/definition.hpp"
#include "ops/eltwise/by_page.hpp"

namespace npe::detail::ops {

struct Copy : Definition<Copy> {
  static Signature describe() {
    return {.functions = {"move", "copy", "clone"},
            .op_codes = {{"move", "move"}, {"copy", "copy"}, {"clone", "clone"}},
            .report_keys = "backwards move_op_parallelization_strategy"};
  }

  void from_report(ReportedCall& call) override { call.keep_inputs(1); }

  void check(const DeviceOp& op) const override {
    require(op.function != "clone" || op.inputs[0].memory.sharding == op.output().memory.sharding,
            "clone needs its input and its output sharded alike, or both interleaved");
  }

  void lower(KernelSet& kernels) const override {
    const bool converts = kernels.inputs[0].type != kernels.output().type;
    ByPage{std::vector(converts ? 1 : 0, tile_pass(kernels)), CoreOrder::by_columns}.lower(kernels);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Copy>();

}  // namespace npe::detail::ops
