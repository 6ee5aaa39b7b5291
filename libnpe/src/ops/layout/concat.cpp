// Tensors joined along one dimension.

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/layout/concat_kernels.hpp"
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
    const Shape& first = call.op.inputs[0].shape;
    dim = std::min(std::ranges::mismatch(first, call.output.shape).in1 - first.begin(),
                   std::ssize(first) - 1);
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
    const bool converts = splits_tiles(op) && is_block_float(op.inputs[0].type);
    return {{shape, converts ? DataType::bfloat16 : op.inputs[0].type, op.inputs[0].is_tiled}};
  }

  // Tiles that the join would split are joined as rows, unless one device op can do all that.
  std::vector<Op> parts(const DeviceOp& op) const override {
    if (!splits_tiles(op) || (is_along_width(op) && can_retile(op))) return {};
    Chain chain(op);
    Op join = op.part("concat", {});
    join.attributes = copy();
    join.outputs[0].memory = MemoryConfig{op.output().memory.is_l1};
    for (const TensorSpec& input : op.inputs) {
      chain.tensor = input;
      require(input.is_tiled, "concat needs all its inputs in one layout");
      chain.add("untilize_with_unpadding", nullptr);
      join.inputs.push_back({chain.tensor});
    }
    chain.tensor = {op.output().shape, chain.tensor.type, false, {op.output().memory.is_l1}};
    chain.calls.push_back(join);
    chain.to_tiles({op.output().type});
    chain.to_memory(op.output().memory);
    return chain.calls;
  }

  void lower(KernelSet& kernels) const override {
    const Launch& op = kernels.op;
    if (is_along_width(op) && splits_tiles(op) && can_retile(op)) return retile_rows(kernels);
    if (is_along_width(op) && has_two_tiled_shards(op)) return join_transposed_shards(kernels);
    Pieces{axis, {}}.lower(kernels);
  }

 private:
  bool is_along_width(const Launch& op) const { return axis + 1 == op.inputs[0].shape.size(); }

  bool splits_tiles(const Launch& op) const {
    return std::ranges::any_of(op.inputs, [&](const TensorSpec& input) {
      return input.is_tiled && axis + 2 >= input.shape.size() && input.shape[axis] % kTileSide != 0;
    });
  }
};

template std::shared_ptr<const Attributes> defaults_of<Concat>();

}  // namespace npe::detail::ops
