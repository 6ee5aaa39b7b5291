// Tensors joined along one dimension.

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/layout/concat_kernels.hpp"
#include "ops/layout/moves.hpp"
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

  // Tiles that the join would split are joined as rows, unless one device op can do all that. Rows
  // that are not aligned are transposed, joined along the height, and transposed back.
  std::vector<Op> parts(const DeviceOp& op) const override {
    const bool untilizes = splits_tiles(op) && !(is_along_width(op) && can_retile(op));
    const bool transposes = (untilizes || !op.inputs[0].is_tiled) && has_unaligned_rows(op);
    if (!untilizes && !transposes) return {};
    Chain chain(op);
    Concat step = *this;
    step.dim = static_cast<std::int64_t>(axis) - (transposes ? 1 : 0);
    Op join = op.part("concat", op.inputs);
    join.attributes = step.copy();
    join.outputs[0].memory = MemoryConfig{op.output().memory.is_l1};
    const auto change_each = [&](const auto& add) {
      for (TensorSpec& input : join.inputs) {
        chain.tensor = input;
        add();
        input = chain.tensor;
      }
    };
    require(
        std::ranges::count(op.inputs, untilizes, &TensorSpec::is_tiled) == std::ssize(op.inputs),
        "concat needs all its inputs in one layout");
    if (untilizes) change_each([&] { chain.add("untilize_with_unpadding", nullptr); });
    if (transposes) change_each([&] { chain.transpose(axis - 1, axis); });
    chain.add(join);
    if (transposes) chain.transpose(axis - 1, axis);
    if (untilizes) chain.to_tiles({op.output().type});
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

  bool has_unaligned_rows(const Launch& op) const {
    return axis > 0 && is_along_width(op) &&
           std::ranges::any_of(op.inputs, [&](const TensorSpec& input) {
             const std::int64_t bytes = is_block_float(input.type) ? 2 : input.element_bytes();
             return !input.is_sharded() && input.side(0) * bytes % read_alignment(op, input) != 0;
           });
  }

  bool splits_tiles(const Launch& op) const {
    return std::ranges::any_of(op.inputs, [&](const TensorSpec& input) {
      return input.is_tiled && axis + 2 >= input.shape.size() && input.shape[axis] % kTileSide != 0;
    });
  }
};

template std::shared_ptr<const Attributes> defaults_of<Concat>();

}  // namespace npe::detail::ops
