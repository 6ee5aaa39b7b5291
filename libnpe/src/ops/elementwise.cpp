// Unary and binary functions, typecasts and copies: a page at a time, with a barrier after each.

#include "ops/op_writer.hpp"

namespace npe::detail::ops {
namespace {

// The page of `input` that meets a page of the output. Dimensions of size 1 are broadcast.
std::int64_t broadcast_page(const Shape& input, const Shape& output, std::int64_t page) {
  std::int64_t found = 0;
  std::int64_t stride = 1;
  auto outer = output.rbegin();
  for (auto side = input.rbegin(); side != input.rend(); page /= *outer++, stride *= *side++)
    found += page % *outer % *side * stride;
  return found;
}

double elementwise_tile_cycles(OpWriter& writer) {
  const Op& op = writer.op;
  const DataType from = op.inputs[0].type;
  if (op.family == Family::copy && from == op.output.type) return 0;
  double cycles = writer.cost.pass(from, op.output.type) + writer.cost.vector_work();
  // The packer converts between floats. Integers need the vector engine.
  if (op.family == Family::typecast && std::max(from, op.output.type) >= DataType::int32)
    cycles +=
        writer.cost(op.output.type >= DataType::int32 ? "vector.to_integer" : "vector.simple");
  return cycles;
}

void read_operand(OpWriter& writer, Mover& reader, const PlacedTensor& input, bool is_first,
                  std::int64_t page) {
  const Tensor& output = writer.output;
  const std::int64_t source = input.shape == output.shape
                                  ? page
                                  : broadcast_page(input.page_shape(), output.page_shape(), page);
  if (!input.is_tiled || input.side(0) >= output.side(0)) return reader.read(input, source);
  // A broadcast column's tile serves a whole row of the output's, or a whole batch.

  const bool is_scalar = input.side(1) == 1;
  const std::int64_t served = is_scalar ? output.pages() / output.batches() : output.page_columns();
  if (!is_first && page % served != 0) return;
  reader.read(input, source);
  reader->read_barrier();
  if (writer.op.uses(OlderKernel::filled_broadcast))
    reader.spend(writer.cost("fill.broadcast") / (is_scalar ? 2 : 1));
}

Shares split_pages(const Op& op, const Tensor& leader) {
  if (leader.is_in_shards_of_l1()) return split_by_shards(leader);
  const bool is_newer = op.family == Family::unary || op.family == Family::binary;
  return split_evenly(op.output.pages(), op.grid,
                      is_newer ? CoreOrder::by_rows : CoreOrder::by_columns);
}

void write_move_within_shards(OpWriter& writer) {
  for (const Share& share : split_by_shards(writer.output)) {
    Mover kernel = writer.mover(share.core, "NCRISC", Noc::noc1, writer.cost("launch"));
    kernel.read_from(share.core, writer.output.l1_bytes(1));
    kernel->read_barrier();
  }
}

}  // namespace

void write_elementwise(OpWriter& writer) {
  const Op& op = writer.op;
  const PlacedTensor& output = writer.output;
  const auto sharded = std::ranges::find_if(writer.inputs, [&](const Tensor& input) {
    return input.is_in_shards_of_l1() && input.shape == output.shape;
  });
  const Tensor& leader = sharded == writer.inputs.end() ? output : *sharded;
  const auto is_in_place = [&](const Tensor& tensor) {
    return leader.is_in_shards_of_l1() && tensor.memory == leader.memory &&
           tensor.shape == output.shape;
  };
  const bool reads = !std::ranges::all_of(op.inputs, is_in_place);
  const bool writes = !is_in_place(output);
  Pipeline pipeline{{}, elementwise_tile_cycles(writer), {}, 0, output.page_bytes()};
  if (!reads && !writes && pipeline.compute_cycles == 0) return write_move_within_shards(writer);
  for (const Tensor& input : op.inputs) {
    if (input.page_width() != output.page_width() && input.side(0) > 1)
      writer.refuse("for tensors whose pages differ in width");
    pipeline.in_bytes += input.page_bytes();
  }

  Shares shares = split_pages(op, leader);
  // The engine takes any 1024 elements as a tile, but a row that is moved on its own fills one.
  const std::int64_t page_elements = output.page_height() * output.page_width();
  if (reads || writes) {
    pipeline.compute_cycles *= static_cast<double>(divide_up(page_elements, kTileSide * kTileSide));
  } else {
    for (Share& share : shares)
      share.count = divide_up(share.count * page_elements, kTileSide * kTileSide);
  }

  const auto read = [&](Mover& reader, const Share& share, std::int64_t page) {
    for (const PlacedTensor& input : writer.inputs) {
      if (!is_in_place(input)) read_operand(writer, reader, input, page == share.first, page);
    }
    reader->read_barrier();
  };
  const auto write = [&](Mover& kernel, const Share& /*share*/, std::int64_t page) {
    kernel.write(output, page);
    if (op.family != Family::binary) return kernel.release_writes();
    kernel->write_barrier();
  };
  if (reads) pipeline.read = read;
  if (writes) pipeline.write = write;
  writer.add_pipeline(shares, pipeline);
}

}  // namespace npe::detail::ops
