// A tensor with a constant around it. Tiles take padding only at the end of each dimension.

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/layout/pad_kernels.hpp"

namespace npe::detail::ops {

struct Pad : Definition<Pad> {
  std::vector<std::array<std::int64_t, 2>> padding;  ///< Before and after the last dimensions.
  std::optional<bool> use_multicore;
  NPE_FIELDS(padding, use_multicore)

  static Signature describe() {
    return {.functions = {"pad"},
            .op_codes = {{"pad", "pad"}},
            .positional = {"padding", "value"},
            .report_keys =
                "output_logical_shape output_padded_shape output_tensor_shape input_tensor_start "
                "use_multicore"};
  }

  // The device op sees whole tiles. Their padding has been filled by an op of its own.
  void from_report(ReportedCall& call) override {
    call.keep_inputs(1);
    TensorSpec& input = call.op.inputs[0];
    input.shape = padded_shape(input);
    call.output.shape = padded_shape(call.output);
    require(input.shape != call.output.shape, "its output is no larger than its input");
    Shape start = call.attributes["input_tensor_start"].integers();
    require(start.size() <= input.shape.size(), kHiddenDimensions);
    start.insert(start.begin(), input.shape.size() - start.size(), 0);
    for (std::size_t dim = 0; dim < start.size(); ++dim) {
      const std::int64_t before = std::clamp<std::int64_t>(start[dim], -1, UINT32_MAX);
      padding.push_back({before, call.output.shape[dim] - input.shape[dim] - before});
    }
    use_multicore = call.attributes["use_multicore"].flag();
    call.changes_shards = true;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    TensorSpec output = input;
    require(padding.size() <= input.shape.size(), "padding: has more pairs than dimensions");
    padding.insert(padding.begin(), input.shape.size() - padding.size(), {});
    for (std::size_t dim = 0; dim < padding.size(); ++dim) {
      const auto [before, after] = padding[dim];
      require(before >= 0 && after >= 0, "padding: cannot be negative");
      require(before == 0 || !input.is_tiled, "padding: tiles cannot be padded at the front");
      output.shape[dim] += before + after;
    }
    if (is_widened_in_shards(input, output)) output.memory = with_open_shards(input.memory);
    return {output};
  }

  void check(const DeviceOp& op) const override {
    require_same_type(op);
    require(op.inputs[0].type != DataType::bfloat4_b ||
                padded_shape(op.inputs[0]) == padded_shape(op.output()),
            "ttnn cannot pad bfloat4_b beyond its tiles");
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    const TensorSpec& output = op.output();
    if (input.shape == output.shape) return {};
    Chain chain(op);
    Pad rest = *this;
    if (input.is_tiled) {
      if (!has_padding(input) && !is_block_float(input.type)) return {};
      chain.fill_padding();
      chain.tensor.shape = padded_shape(input);
      if (chain.tensor.shape == padded_shape(output)) return chain.calls;
      if (is_block_float(input.type)) chain.typecast(DataType::bfloat16);
      rest.reach(chain.tensor.shape, padded_shape(output));
    } else {
      if (!is_widened_in_shards(input, output) || !output.is_sharded() ||
          input.height() == output.height())
        return {};
      Pad widening;
      widening.padding = {std::exchange(rest.padding.back(), {})};
      chain.add("pad", widening.copy());
    }
    chain.add("pad", rest.copy(), {{}, output.memory});
    chain.typecast(output.type);
    return chain.calls;
  }

  void lower(KernelSet& kernels) const override {
    if (padded_shape(kernels.inputs[0]) == padded_shape(kernels.output()))
      return launch_nothing(kernels);
    Shape start;
    for (const auto& [before, after] : padding) start.push_back(before);
    write_padding(kernels, start, use_multicore.value_or(true));
  }

  void reach(const Shape& from, const Shape& to) {
    padding.clear();
    for (std::size_t dim = 0; dim < from.size(); ++dim) padding.push_back({0, to[dim] - from[dim]});
  }

 private:
  static bool is_widened_in_shards(const TensorSpec& input, const TensorSpec& output) {
    return input.memory.sharding == Sharding::height && input.width() != output.width();
  }
};

void Chain::pad_to(const Shape& shape) {
  if (shape == tensor.shape) return;
  Pad step;
  step.reach(tensor.shape, shape);
  add("pad", step.copy());
}

template std::shared_ptr<const Attributes> defaults_of<Pad>();

}  // namespace npe::detail::ops
