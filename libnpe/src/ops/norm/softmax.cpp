// Softmax over the last dimension, with a mask that is read with each row.

#include "ops/definition.hpp"
#include "ops/norm/row_passes.hpp"

namespace npe::detail::ops {

struct Softmax : Definition<Softmax> {
  std::int64_t dim = -1;
  NPE_FIELDS(dim)

  static Signature describe() {
    return {.functions = {"softmax"},
            .op_codes = {{"softmax", "softmax"}},
            .inputs = {{"input_tensor"}, {"mask", Parameter::optional}},
            .positional = {"dim"},
            .report_keys =
                "dim softmax_type numeric_stable scale inplace compute_with_storage_grid_size "
                "subblock_w block_h block_w"};
  }

  void from_report(ReportedCall& call) override {
    for (const std::string& name : call.compute_kernels) {
      if (name.find("softmax_h") != std::string::npos ||
          name.find("softmax_c") != std::string::npos)
        dim = -2;
    }
    if (call.attributes["compute_kernel_config"]["math_approx_mode"].flag() == true)
      call.op.settings.approximate = true;
  }

  void lower(KernelSet& kernels) const override {
    if (dim != -1 && dim + 1 != std::ssize(kernels.inputs[0].shape))
      kernels.refuse("for a dimension other than the last");
    RowPasses{2, kernels.cost("softmax.row"),
              kernels.cost.vector(kernels::VectorWork::transcendental)}
        .lower(kernels);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Softmax>();

}  // namespace npe::detail::ops
