// Tensors joined along one dimension.

#include "ops/definition.hpp"
#include "ops/layout/pieces.hpp"

namespace npe::detail::ops {

struct Concat : Definition<Concat> {
  std::int64_t dim = 0;
  std::size_t axis = 0;  ///< `dim`, counted from the first.
  NPE_FIELDS(dim)

  static Signature describe() {
    return {.functions = {"concat"},
            .op_codes = {{"concat", "concat"}},
            .inputs = {{"tensors", Parameter::repeated}},
            .positional = {"dim"},
            .report_keys = "dim groups=1"};
  }

  void from_report(ReportedCall& call) override {
    dim = call.changed_dim();
    require(call.attributes["dim"].integer().value_or(0) <= dim, kHiddenDimensions);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    axis = op.dimension(dim);
    Shape shape = op.inputs[0].shape;
    for (const TensorSpec& next : std::span(op.inputs).subspan(1)) {
      Shape others = next.shape;
      if (others.size() == shape.size()) others[axis] = shape[axis];
      if (others != shape)
        refuse_shapes(op.inputs[0], next, fmt::format("differ outside dimension {}", axis));
      shape[axis] += next.shape[axis];
    }
    return {{shape, op.inputs[0].type, op.inputs[0].is_tiled}};
  }

  void lower(KernelSet& kernels) const override { Pieces{axis, {}}.lower(kernels); }
};

template std::shared_ptr<const Attributes> defaults_of<Concat>();

}  // namespace npe::detail::ops
