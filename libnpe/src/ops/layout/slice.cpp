// A part of a tensor, with a step of 1.

#include "ops/definition.hpp"
#include "ops/layout/pieces.hpp"

namespace npe::detail::ops {

struct Slice : Definition<Slice> {
  Shape start;
  Shape end;
  NPE_FIELDS(start, end)

  static Signature describe() {
    return {.functions = {"slice"},
            .op_codes = {{"slice", "slice"}},
            .positional = {"start", "end", "steps"},
            .report_keys = "slice_start slice_end step"};
  }

  void from_report(ReportedCall& call) override {
    for (const std::int64_t step : call.attributes["step"].integers())
      require(step == 1, "slice has no model for steps above 1");
    call.keep_inputs(1);
    start = call.attributes["slice_start"].integers();
    const Shape printed_end = call.attributes["slice_end"].integers();
    start.insert(start.begin(), std::max<std::size_t>(4, start.size()) - start.size(), 0);
    // The dimensions before the last four are at least as long as the slice shows them.
    const std::int64_t hidden = std::ssize(start) - 4;
    require(hidden == 0 || (printed_end.size() == start.size() && hidden <= 4), kHiddenDimensions);
    for (std::int64_t dim = hidden; dim-- > 0;) {
      call.op.inputs[0].shape.insert(call.op.inputs[0].shape.begin(), printed_end[dim]);
      call.output.shape.insert(call.output.shape.begin(), printed_end[dim] - start[dim]);
    }
    call.op.inputs[0].check();
    call.output.check();
    for (std::size_t dim = 0; dim < start.size(); ++dim)
      end.push_back(std::min(start[dim] + call.output.shape[dim], call.op.inputs[0].shape[dim]));
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    Shape shape = op.inputs[0].shape;
    bool is_inside = start.size() == shape.size() && end.size() == shape.size();
    for (std::size_t dim = 0; is_inside && dim < shape.size(); ++dim) {
      if (start[dim] < 0) start[dim] += shape[dim];
      if (end[dim] < 0) end[dim] += shape[dim];
      is_inside = 0 <= start[dim] && start[dim] < end[dim] && end[dim] <= shape[dim];
      shape[dim] = end[dim] - start[dim];
    }
    if (is_inside) return {op.like_first(shape)};
    throw InputError(fmt::format("the slice from start {} to end {} is no part of the shape {}",
                                 start, end, op.inputs[0].shape));
  }

  void lower(KernelSet& kernels) const override { Pieces{0, start}.lower(kernels); }
};

template std::shared_ptr<const Attributes> defaults_of<Slice>();

}  // namespace npe::detail::ops
