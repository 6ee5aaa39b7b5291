// Another shape for the same elements. Where their pages stay as they are, nothing is launched.

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/layout/moves.hpp"
#include "ops/layout/reshape_kernels.hpp"

namespace npe::detail::ops {
namespace {

bool keeps_pages(const TensorSpec& input, const Shape& shape) {
  const TensorSpec output{shape};
  const bool has_whole_tiles = input.side(1) % kTileSide == 0 && output.side(1) % kTileSide == 0;
  return input.side(0) == output.side(0) &&
         (!input.is_tiled || input.side(1) == output.side(1) || has_whole_tiles);
}

bool is_view(const TensorSpec& input, const TensorSpec& output) {
  const bool stays =
      input.memory.is_l1 == output.memory.is_l1 && input.is_sharded() == output.is_sharded();
  return input.shape == output.shape || (stays && keeps_pages(input, output.shape));
}

// Replaces a side of -1 by what the others leave.
Shape resolved_shape(Shape shape, const TensorSpec& input) {
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  at_place("shape", [&] { TensorSpec{shape}.check(); });
  if (open != shape.end()) *open = volume_of(input.shape) / volume_of(shape);
  if (volume_of(shape) != volume_of(input.shape))
    refuse_shapes(input, {shape}, "have different numbers of elements");
  return shape;
}

// Shards stay on their cores if those form a rectangle, and blocks on as many as divide the tensor.
TensorSpec usual_reshaped(const TensorSpec& input, const Shape& shape) {
  TensorSpec output = input;
  output.shape = shape;
  if (!input.is_sharded() || keeps_pages(input, shape)) return output;
  MemoryConfig& memory = output.memory = with_open_shards(input.memory);
  const CoreRange bounds = memory.bounds();
  if (area(bounds.size()) != memory.core_count()) memory = {memory.is_l1};
  if (memory.sharding != Sharding::block) return output;
  auto [rows, columns] = extent_of(output);
  if (memory.by_columns) std::swap(rows, columns);
  const auto last = [](int first, std::int64_t length, int most) {
    return first + static_cast<int>(divisors_of(length, most).front()) - 1;
  };
  memory.cores = {{bounds.first,
                   {last(bounds.first.column, columns, bounds.size().column),
                    last(bounds.first.row, rows, bounds.size().row)}}};
  return output;
}

}  // namespace

struct Reshape : Definition<Reshape> {
  Shape shape;
  std::optional<bool> fills_padding;  ///< As ttnn does when it is given a `pad_value`.
  std::optional<bool> on_both_processors;
  NPE_FIELDS(shape, fills_padding, on_both_processors)

  static Signature describe() {
    return {.functions = {"reshape"},
            .op_codes = {{"reshapeview", "reshape"}, {"reshape", "reshape"}},
            .positional = {"shape"},
            .report_keys = "logical_output_shape padded_output_shape recreate_mapping_tensor"};
  }

  void from_report(ReportedCall& call) override {
    const Shape logical = call.attributes["logical_output_shape"].integers();
    if (!logical.empty() && logical.size() <= call.output.shape.size())
      std::ranges::copy(logical, call.output.shape.end() - std::ssize(logical));
    shape = call.output.shape;
    call.op.inputs[0].check();
    call.output.check();
    require(volume_of(shape) == volume_of(call.op.inputs[0].shape) &&
                !is_view(call.op.inputs[0], call.output),
            "the report does not give its input's shape without the padding");
    call.changes_shards = true;
    if (!call.output.is_tiled && !call.data_kernels.empty())
      on_both_processors = call.data_kernels.size() > 1;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    shape = resolved_shape(shape, op.inputs[0]);
    return {usual_reshaped(op.inputs[0], shape)};
  }

  void check(const DeviceOp& op) const override {
    require_same_type(op);
    require(op.inputs[0].type < DataType::uint16 || is_view(op.inputs[0], op.output()),
            "reshape cannot move elements of uint16 or uint8");
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    const TensorSpec& output = op.output();
    Chain chain(op);
    if (is_view(chain.tensor, output)) {
      chain.tensor.shape = shape;
      chain.to_memory(output.memory);
      return chain.calls;
    }
    const bool converts = is_block_float(output.type);
    const bool fills = (converts || fills_padding == true) && has_padding(output);
    const bool avoids_shards = converts || !output.is_tiled;
    if (!converts && !fills &&
        !(avoids_shards && (chain.tensor.is_sharded() || output.is_sharded())))
      return {};
    if (avoids_shards) chain.to_memory({chain.tensor.memory.is_l1});
    if (converts) chain.typecast(DataType::bfloat16);
    Reshape moved;
    moved.shape = shape;
    chain.add("reshape", moved.copy(), {{}, MemoryConfig{output.memory.is_l1}});
    if (fills) chain.fill_padding();
    chain.typecast(output.type);
    chain.to_memory(output.memory);
    return chain.calls;
  }

  void lower(KernelSet& kernels) const override {
    const TensorSpec& input = kernels.inputs[0];
    const TensorSpec& output = kernels.output();
    if (is_view(input, output)) return launch_nothing(kernels);
    if (is_block_float(input.type)) kernels.refuse("for taking block floats' tiles apart");
    if (input.is_tiled != output.is_tiled) kernels.refuse("for changing the layout");
    if (input.is_tiled) return reshape_tiles(kernels);
    if (input.page_width() != input.side(0) || output.page_width() != output.side(0))
      kernels.refuse("for rows that are cut into shards");
    const bool divides = input.side(0) % output.side(0) == 0 || output.side(0) % input.side(0) == 0;
    const bool may_share = output.memory.is_l1 || output.page_bytes() % kL1Alignment == 0;
    reshape_rows(kernels, divides && on_both_processors.value_or(may_share));
  }
};

void Chain::reshape(const Shape& shape) {
  if (keeps_pages(tensor, shape)) {
    tensor.shape = shape;
    return;
  }
  Reshape step;
  step.shape = shape;
  add("reshape", step.copy());
}

template std::shared_ptr<const Attributes> defaults_of<Reshape>();

}  // namespace npe::detail::ops
