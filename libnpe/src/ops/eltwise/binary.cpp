// A function of two tensors, with broadcast, or of one and a scalar.

#include "ops/definition.hpp"
#include "ops/eltwise/by_page.hpp"

namespace npe::detail::ops {

struct Binary : Definition<Binary> {
  static Signature describe() {
    return {.functions = kernels::element_function_names(true),
            .op_codes = {{"binary", "add"}, {"binaryng", "add"}},
            .inputs = {{"input_tensor_a"}, {"input_tensor_b", Parameter::optional}},
            .report_keys =
                "binary_op_type scalar is_sfpu subtile_broadcast_type activations lhs_activations "
                "rhs_activations post_activations input_tensor_a_activation input_layout_a "
                "input_layout_b output_layout",
            .suits_shards = true};
  }

  void from_report(ReportedCall& call) override {
    call.keep_inputs(
        call.attributes["scalar"] && call.op.inputs.size() == 2 && call.ends_with_output() ? 1 : 2);
    for (TensorSpec& input : call.op.inputs) {
      // Older reports give a broadcast side only as padded.
      for (const std::size_t dim : {2, 3}) {
        if (input.shape[dim] == kTileSide && call.output.shape[dim] > kTileSide)
          input.shape[dim] = 1;
      }
    }
    call.op.function = call.attributes["binary_op_type"].name();
    require(!call.op.function.empty(), "the row does not name its function");
    call.add_older_kernel(std::ranges::count(call.compute_kernels, "eltwise_binary") > 0,
                          OlderKernel::filled_broadcast);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    return {op.like_first(broadcast_shape(op.inputs.front(), op.inputs.back()))};
  }

  void choose(DeviceOp& op) override {
    op.functions.insert(op.functions.begin(), kernels::element_function(op.function));
  }

  void lower(KernelSet& kernels) const override {
    ByPage{.tile_cycles = tile_pass_cycles(kernels), .awaits_each_write = true}.lower(kernels);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Binary>();

}  // namespace npe::detail::ops
