// A function of three tensors, with broadcast. The last two may be scalars.

#include "ops/definition.hpp"
#include "ops/eltwise/by_page.hpp"

namespace npe::detail::ops {

struct Ternary : Definition<Ternary> {
  static Signature describe() {
    return {.functions = kernels::element_function_names(3),
            .op_codes = {{"ternary", "where"}, {"where", "where"}},
            .inputs = {{"input_tensor_a"},
                       {"input_tensor_b", Parameter::optional},
                       {"input_tensor_c", Parameter::optional}},
            .report_keys =
                "ternary_op_type ternary_variant where_variant broadcast_type scalar_input_a "
                "scalar_input_b value_true_scalar value_false_scalar",
            .suits_shards = true,
            .family = "eltwise"};
  }

  void from_report(ReportedCall& call) override {
    if (const Printed& type = call.attributes["ternary_op_type"]) call.op.function = type.name();
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    TensorSpec all = op.inputs[0];
    for (const TensorSpec& input : op.inputs) all.shape = broadcast_shape(all, input);
    return {op.like_first(all.shape)};
  }

  void choose(DeviceOp& op) override {
    op.functions.insert(op.functions.begin(), kernels::element_function(op.function));
  }

  void lower(KernelSet& kernels) const override {
    ByPage{.passes = {tile_pass(kernels)}, .can_broadcast = true}.lower(kernels);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Ternary>();

}  // namespace npe::detail::ops
