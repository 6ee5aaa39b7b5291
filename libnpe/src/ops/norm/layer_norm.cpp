// Layer norm and RMS norm. The sums that the cores of a sharded row exchange are left out.

#include "ops/definition.hpp"
#include "ops/norm/row_passes.hpp"

namespace npe::detail::ops {

struct LayerNorm : Definition<LayerNorm> {
  static Signature describe() {
    return {.functions = {"layer_norm", "rms_norm"},
            .op_codes = {{"layernorm", "layer_norm"}},
            .inputs = {{"input_tensor"},
                       {"residual_input_tensor", Parameter::like_first},
                       {"weight", Parameter::optional},
                       {"bias", Parameter::optional}},
            .report_keys =
                "norm_type distributed_norm_stage eps compute_with_storage_grid_size subblock_w "
                "block_h block_w inplace"};
  }

  void from_report(ReportedCall& call) override {
    require(!call.attributes["distributed_norm_stage"].name().ends_with("all_gather"),
            "layer_norm has no model for a row that is spread over chips");
    if (call.attributes["norm_type"].name() == "rmsnorm") call.op.function = "rms_norm";
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const std::int64_t width = op.inputs[0].side(0);
    for (const TensorSpec& other : op.inputs) {
      // A weight may be folded into rows of 32.
      if (other.side(0) != width && other.batches() * other.side(1) * other.side(0) != width)
        refuse_shapes(op.inputs[0], other, "of the input and its weight or bias differ in width");
    }
    return {op.inputs[0]};
  }

  // Only a layer norm sums each row, and subtracts its mean.
  void lower(KernelSet& kernels) const override {
    RowPasses{kernels.op.function == "rms_norm" ? 0U : 2U, kernels.cost("norm.row"), 0, true}.lower(
        kernels);
  }
};

template std::shared_ptr<const Attributes> defaults_of<LayerNorm>();

}  // namespace npe::detail::ops
