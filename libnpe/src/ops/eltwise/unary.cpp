// A function of each element.

#include "ops/definition.hpp"
#include "ops/eltwise/by_page.hpp"

namespace npe::detail::ops {

struct Unary : Definition<Unary> {
  static Signature describe() {
    return {.functions = kernels::element_function_names(1),
            .op_codes = {{"unary", "identity"}},
            .report_keys = "op_chain",
            .suits_shards = true,
            .takes_activations = true,
            .family = "eltwise"};
  }

  // The first of a chain is the function, and the rest are its activations.
  void from_report(ReportedCall& call) override {
    std::vector<std::string>& chain = call.op.settings.activations;
    require(!chain.empty(), "the row does not name its function");
    call.op.function = chain.front();
    chain.erase(chain.begin());
  }

  void choose(DeviceOp& op) override {
    op.functions.insert(op.functions.begin(), kernels::element_function(op.function));
  }

  void lower(KernelSet& kernels) const override { ByPage{{tile_pass(kernels)}}.lower(kernels); }
};

template std::shared_ptr<const Attributes> defaults_of<Unary>();

}  // namespace npe::detail::ops
