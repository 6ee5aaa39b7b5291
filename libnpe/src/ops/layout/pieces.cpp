#include "ops/layout/pieces.hpp"

#include <bit>

#include "ops/layout/moves.hpp"
#include "ops/sharding/shard_moves.hpp"

namespace npe::detail::ops {
namespace {

// A slice of rows reads up to this much for each barrier.
constexpr std::int64_t kSliceBatchBytes = 4096;

Source piece_source(const KernelSet& kernels, const Pieces& pieces, std::int64_t row,
                    std::int64_t column) {
  const TensorSpec& output = kernels.output();
  Shape at(output.shape.size());
  at.back() = column;
  for (std::size_t dim = 1; dim < at.size(); ++dim) {
    const std::int64_t side = dim == 1 ? output.batch_height() : output.side(dim);
    at[at.size() - 1 - dim] = row % side;
    row /= side;
  }
  const PlacedTensor* input = kernels.inputs.data();
  for (; input != &kernels.inputs.back() && at[pieces.dim] >= input->shape[pieces.dim]; ++input)
    at[pieces.dim] -= input->shape[pieces.dim];
  for (std::size_t dim = 0; dim < pieces.start.size(); ++dim) at[dim] += pieces.start[dim];
  for (std::size_t dim = 0; dim + 1 < at.size(); ++dim)
    row = (row * (dim + 2 == at.size() ? input->batch_height() : input->shape[dim])) + at[dim];
  return {input, row, at.back(), std::min(input->width() - at.back(), output.width() - column)};
}

void read_pieces(const KernelSet& kernels, const Pieces& pieces, DataKernel& reader,
                 std::int64_t page) {
  const TensorSpec& output = kernels.output();
  const std::int64_t row = page / output.page_columns() * output.page_height();
  std::int64_t column = page % output.page_columns() * output.page_width();
  for (const std::int64_t end = std::min(output.width(), column + output.page_width());
       column < end;) {
    const auto [input, from_row, from_column, length] = piece_source(kernels, pieces, row, column);
    const std::int64_t count = std::min(length, end - column);
    if (input->is_tiled) {
      reader.read(*input,
                  (from_row / kTileSide * input->page_columns()) + (from_column / kTileSide));
    } else {
      reader.move_row(true, *input, from_row, from_column, count);
    }
    column += count;
  }
}

void check_whole_tiles(const KernelSet& kernels, const Pieces& pieces) {
  const Launch& op = kernels.op;
  const std::size_t rank = op.output().shape.size();
  for (const TensorSpec& input : op.inputs) {
    if (input.is_tiled != op.output().is_tiled) kernels.refuse("for inputs of different layouts");
    const bool splits_tile = pieces.dim + 2 >= rank && input.shape[pieces.dim] % kTileSide != 0;
    if (input.is_tiled && splits_tile && &input != &op.inputs.back())
      kernels.refuse("for joins within a tile, which ttnn makes of several ops");
  }
  for (std::size_t dim = 0; op.output().is_tiled && dim < pieces.start.size(); ++dim) {
    if (dim + 2 >= rank && pieces.start[dim] % kTileSide != 0)
      kernels.refuse("for a start within a tile, which ttnn makes of several ops");
  }
}

}  // namespace

void Pieces::lower(KernelSet& kernels) const {
  check_whole_tiles(kernels, *this);
  const PlacedTensor& output = kernels.output();
  // A slice has kernels for shards only if those are whole rows.
  const bool may_gather = start.empty() || (!output.is_tiled && output.page_columns() == 1 &&
                                            kernels.inputs[0].page_columns() == 1);
  if (may_gather && output.is_in_shards_of_l1() && kernels.inputs[0].is_in_shards_of_l1()) {
    kernels.unmeasured_part = "slices and concatenations within shards";
    return gather_shards(kernels, [&](std::int64_t row, std::int64_t column) {
      return piece_source(kernels, *this, row, column);
    });
  }
  const bool in_batches = !output.is_tiled && !start.empty();
  const auto fitting = static_cast<std::uint64_t>(kSliceBatchBytes / output.page_bytes());
  const std::int64_t batch =
      in_batches ? std::clamp<std::int64_t>(static_cast<std::int64_t>(std::bit_floor(fitting)), 1,
                                            kTileSide)
                 : 1;
  const auto end_of = [&](std::int64_t unit) {
    return std::min(output.pages(), (unit + 1) * batch);
  };

  // A row that starts at an unaligned place is read from before it, and then moved.
  const std::int64_t misalignment = in_batches ? start.back() * output.element_bytes() %
                                                     read_alignment(kernels.op, kernels.inputs[0])
                                               : 0;

  Pipeline pipeline{{}, {}, {}, batch * output.page_bytes()};
  pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t unit) {
    for (std::int64_t page = unit * batch; page < end_of(unit); ++page) {
      read_pieces(kernels, *this, reader, page);
      if (misalignment > 0) {
        reader->read_barrier();
        reader.spend(memmove_cycles(kernels, misalignment, 0, output.page_bytes()));
      }
      if (in_batches) reader.spend(kernels.cost("slice.row"));
    }
    reader->read_barrier();
    // Here the reader steps its counters only once the page has come.
    if (!in_batches) reader.spend(kernels.cost("slice.row"));
  };
  pipeline.write = [&](DataKernel& kernel, const Share& /*share*/, std::int64_t unit) {
    for (std::int64_t page = unit * batch; page < end_of(unit); ++page) kernel.write(output, page);
    kernel.release_writes();
  };
  kernels.add_pipeline(kernels::split_evenly(divide_up(output.pages(), batch), kernels.op.grid,
                                             CoreOrder::by_columns),
                       pipeline);
}

}  // namespace npe::detail::ops
