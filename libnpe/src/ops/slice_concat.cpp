// Slices and concatenations, which copy each piece of the output from one of the inputs.

#include <bit>

#include "ops/op_writer.hpp"

namespace npe::detail::ops {
namespace {

// A slice of rows reads up to this much for each barrier.
constexpr std::int64_t kSliceBatchBytes = 4096;

Source piece_source(const OpWriter& writer, std::int64_t row, std::int64_t column) {
  const Op& op = writer.op;
  const Tensor& output = writer.output;
  Shape at(output.shape.size());
  at.back() = column;
  for (std::size_t dim = 1; dim < at.size(); ++dim) {
    const std::int64_t side = dim == 1 ? output.batch_height() : output.side(dim);
    at[at.size() - 1 - dim] = row % side;
    row /= side;
  }
  const PlacedTensor* input = writer.inputs.data();
  for (; input != &writer.inputs.back() && at[op.dim] >= input->shape[op.dim]; ++input)
    at[op.dim] -= input->shape[op.dim];
  for (std::size_t dim = 0; dim < op.start.size(); ++dim) at[dim] += op.start[dim];
  for (std::size_t dim = 0; dim + 1 < at.size(); ++dim)
    row = (row * (dim + 2 == at.size() ? input->batch_height() : input->shape[dim])) + at[dim];
  return {input, row, at.back(), std::min(input->width() - at.back(), output.width() - column)};
}

void check_whole_tiles(const OpWriter& writer) {
  const Op& op = writer.op;
  const std::size_t rank = op.output.shape.size();
  for (const Tensor& input : op.inputs) {
    if (input.is_tiled != op.output.is_tiled) writer.refuse("for inputs of different layouts");
    const bool splits_tile = op.dim + 2 >= rank && input.shape[op.dim] % kTileSide != 0;
    if (input.is_tiled && splits_tile && &input != &op.inputs.back())
      writer.refuse("for joins within a tile, which ttnn makes of several ops");
  }
  for (std::size_t dim = 0; op.output.is_tiled && dim < op.start.size(); ++dim) {
    if (dim + 2 >= rank && op.start[dim] % kTileSide != 0)
      writer.refuse("for a start within a tile, which ttnn makes of several ops");
  }
}

}  // namespace

void write_slice_or_concat(OpWriter& writer) {
  check_whole_tiles(writer);
  const PlacedTensor& output = writer.output;
  if (output.is_in_shards_of_l1() && writer.inputs[0].is_in_shards_of_l1()) {
    writer.unmeasured_part = "sharded slices and concatenations";
    return gather_shards(writer, [&](std::int64_t row, std::int64_t column) {
      return piece_source(writer, row, column);
    });
  }
  const bool in_batches = !output.is_tiled && writer.op.family == Family::slice;
  const auto fitting = static_cast<std::uint64_t>(kSliceBatchBytes / output.page_bytes());
  const std::int64_t batch =
      in_batches ? std::clamp<std::int64_t>(static_cast<std::int64_t>(std::bit_floor(fitting)), 1,
                                            kTileSide)
                 : 1;
  const auto end_of = [&](std::int64_t unit) {
    return std::min(output.pages(), (unit + 1) * batch);
  };

  Pipeline pipeline{{}, 0, {}, batch * output.page_bytes()};
  pipeline.read = [&](Mover& reader, const Share& /*share*/, std::int64_t unit) {
    for (std::int64_t page = unit * batch; page < end_of(unit); ++page) {
      const std::int64_t row = page / output.page_columns() * output.page_height();
      std::int64_t column = page % output.page_columns() * output.page_width();
      for (const std::int64_t end = std::min(output.width(), column + output.page_width());
           column < end;) {
        const auto [input, from_row, from_column, length] = piece_source(writer, row, column);
        const std::int64_t count = std::min(length, end - column);
        if (input->is_tiled) {
          reader.read(*input,
                      (from_row / kTileSide * input->page_columns()) + (from_column / kTileSide));
        } else {
          reader.move_row(true, *input, from_row, from_column, count);
        }
        column += count;
      }
      if (in_batches) reader.spend(writer.cost("slice.row"));
    }
    reader->read_barrier();
  };
  pipeline.write = [&](Mover& kernel, const Share& /*share*/, std::int64_t unit) {
    for (std::int64_t page = unit * batch; page < end_of(unit); ++page) kernel.write(output, page);
    kernel.release_writes();
  };
  writer.add_pipeline(
      split_evenly(divide_up(output.pages(), batch), writer.op.grid, CoreOrder::by_columns),
      pipeline);
}

}  // namespace npe::detail::ops
