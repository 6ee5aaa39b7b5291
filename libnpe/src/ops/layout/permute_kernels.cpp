// The further a permutation moves the last two dimensions, the smaller its transfers: whole pages,
// the lines of a tile, or the lines of a square that the compute kernel transposes.

#include "ops/layout/permute_kernels.hpp"

#include <numeric>

#include "ops/layout/moves.hpp"
#include "ops/sharding/shard_moves.hpp"

namespace npe::detail::ops {
namespace {

Shape reordered(const Shape& values, const Shape& order) {
  Shape found;
  for (const std::int64_t dim : order) found.push_back(values[dim]);
  return found;
}

Shape inverse_of(const Shape& order) {
  Shape inverse(order.size());
  for (std::int64_t dim = 0; dim < std::ssize(order); ++dim) inverse[order[dim]] = dim;
  return inverse;
}

// How many rows of its memory a step along each dimension passes. That is none for the last.
Shape row_strides(const TensorSpec& tensor) {
  Shape strides(tensor.shape.size());
  std::int64_t stride = 1;
  for (std::size_t dim = 1; dim < strides.size(); ++dim) {
    strides[strides.size() - 1 - dim] = stride;
    stride *= dim == 1 ? tensor.batch_height() : tensor.side(dim);
  }
  return strides;
}

std::int64_t row_at(const Shape& coordinates, const Shape& strides) {
  return std::inner_product(coordinates.begin(), coordinates.end(), strides.begin(),
                            std::int64_t{0});
}

void move_lines(DataKernel& kernel, bool reads, const PlacedTensor& tiles, std::int64_t row,
                std::int64_t column) {
  kernel.move(reads, tiles, (row / kTileSide * tiles.page_columns()) + (column / kTileSide),
              offset_in_tile(row, column) * tiles.element_bytes(),
              kFaceSide * tiles.element_bytes());
}

// Fills the rows that pad the last tiles of a batch. A permute writes each line, and a transpose
// each face. The tile's address is worked out once.
void pad_tile(KernelSet& kernels, DataKernel& writer, std::int64_t tile) {
  const PlacedTensor& output = kernels.output();
  const std::int64_t top = tile / output.page_columns() * output.batch_height();
  const std::int64_t left = tile % output.page_columns() * kTileSide;
  for (std::int64_t row = output.side(1); row < output.batch_height();) {
    const std::int64_t end = round_up(row + 1, kFaceSide);
    const std::int64_t lines = kernels.op.function == "permute" ? 1 : end - row;
    for (const std::int64_t column : {left, left + kFaceSide}) {
      for (std::int64_t line = row; line < end; line += lines) {
        const std::int64_t page =
            ((top + line) / kTileSide * output.page_columns()) + (column / kTileSide);
        const std::int64_t bytes = lines * kFaceSide * output.element_bytes();
        writer->write(output.place(page, offset_in_tile(line, column) * output.element_bytes()),
                      bytes, writer.direct_call(bytes));
      }
    }
    row = end;
  }
}

// Once a writer has ended its share of the units, it takes a share of the tiles to pad.
void add_with_padding(KernelSet& kernels, std::int64_t units, const Pipeline& pipeline) {
  const TensorSpec& output = kernels.output();
  const std::int64_t padded =
      output.side(1) == output.batch_height() ? 0 : output.batches() * output.page_columns();
  Shares shares = kernels::split_evenly(units, kernels.op.grid, CoreOrder::by_columns);
  const Shares pads = kernels::split_evenly(padded, kernels.op.grid, CoreOrder::by_columns);
  // As one loop, so that a sample has the same part of both.
  const program::Loop loop =
      kernels.loop(divide_up(std::max(units, padded), area(kernels.op.grid)));
  for (Share& share : shares) share.count = loop.rounds(share.count);
  kernels.add_pipeline(shares, pipeline);
  for (std::size_t i = 0; i < pads.size(); ++i) {
    DataKernel writer = kernels.data_kernel(pads[i].core, "BRISC", Noc::noc1,
                                            i < shares.size() ? 0 : kernels.cost("launch"));
    loop.run(pads[i].count, [&](std::int64_t at) { pad_tile(kernels, writer, pads[i].unit(at)); });
    writer->write_barrier();
  }
}

Pass transposing_pass(const Launch& op) {
  return {"transpose", Math::copy, 1, op.inputs[0].type, op.output().type};
}

// The matrix engine transposes only tiles, so rows become tiles first, and rows again as it packs.
std::vector<Pass> row_transposing_passes(DataType type, std::int64_t height, std::int64_t width) {
  return {{"tilize", Math::tilize, height * width, type, type, {}, width},
          {"transpose", Math::untilize, height * width, type, type, {}, height}};
}

void permute_tiles(KernelSet& kernels, const Shape& order, bool transposes_each) {
  const Launch& op = kernels.op;
  const PlacedTensor& input = kernels.inputs[0];
  const PlacedTensor& output = kernels.output();
  Pipeline pipeline{{}, {}, {}, input.page_bytes(), output.page_bytes()};
  if (transposes_each) pipeline.passes = {transposing_pass(op)};
  const Shape inverse = inverse_of(order);
  const Shape from = input.page_shape();
  const Shape to = output.page_shape();
  const auto source_of = [&](std::int64_t page) {
    return index_of(from, reordered(coordinates_of(to, page), inverse));
  };
  // Cores that stride over the same few banks start in step, and only slowly drift apart.
  kernels.loops.settles = std::gcd(source_of(1), std::ssize(op.device.dram_channels)) == 1;
  pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t page) {
    reader.read(input, source_of(page));
    reader->read_barrier();
  };
  pipeline.write = page_writer(output);
  kernels.add_pipeline(kernels::split_evenly(output.pages(), op.grid, CoreOrder::by_columns),
                       pipeline);
}

// Each row of a tile goes to another tile, as two lines. If the rows are the input's columns, the
// compute kernel transposes each tile first.
void permute_lines(KernelSet& kernels, Shape order) {
  const PlacedTensor& input = kernels.inputs[0];
  const std::int64_t height_dim = std::ssize(order) - 2;
  const bool transposes = order.back() == height_dim;
  Shape swap(order.size());
  std::iota(swap.begin(), swap.end(), 0);
  if (transposes) std::swap(swap[height_dim], swap.back());
  order = reordered(swap, order);
  const Shape input_pages = input.page_shape();
  const Shape pages = reordered(input_pages, swap);
  const Shape strides = reordered(row_strides(kernels.output()), inverse_of(order));
  const std::int64_t height = input.shape[swap[height_dim]];
  // A permute works out the place of each row, and a transpose writes one face after another.
  const std::int64_t run = kernels.op.function == "permute" ? 1 : kFaceSide;

  Pipeline pipeline{{}, {}, {}, input.page_bytes(), input.page_bytes()};
  if (transposes) pipeline.passes = {transposing_pass(kernels.op)};
  pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t page) {
    reader.read(input, index_of(input_pages, reordered(coordinates_of(pages, page), swap)));
    reader->read_barrier();
  };
  pipeline.write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t page) {
    Shape at = coordinates_of(pages, page);
    at[height_dim] *= kTileSide;
    const std::int64_t top = row_at(at, strides);
    const std::int64_t rows = std::min(kTileSide, height - at[height_dim]);
    writer.spend(kernels.cost("permute.tile"));
    for (std::int64_t first = 0; first < rows; first += run) {
      if (run == 1) writer.spend(kernels.cost("untilize.row"));
      for (const std::int64_t half : {std::int64_t{0}, kFaceSide}) {
        for (std::int64_t row = first; row < std::min(first + run, rows); ++row) {
          move_lines(writer, false, kernels.output(), top + (row * strides[height_dim]),
                     (at.back() * kTileSide) + half);
        }
      }
    }
    writer->write_barrier();
  };
  add_with_padding(kernels, input.pages(), pipeline);
}

/// The unit is a square of 32 x 32 elements, across the input's last dimension and the output's.
class SquarePermutation {
 public:
  SquarePermutation(KernelSet& kernels, const Shape& order)
      : kernels_(kernels),
        input_(kernels.inputs[0]),
        across_(order.back()),
        others_(input_.shape),
        from_strides_(row_strides(input_)),
        to_strides_(reordered(row_strides(kernels.output()), inverse_of(order))) {
    others_[across_] = others_.back() = 1;
  }

  void add_kernels() {
    const std::int64_t bytes = tile_bytes(input_.type);
    kernels_.buffer_bytes += 2 * bytes;
    add_with_padding(kernels_,
                     volume_of(others_) * squares_along(across_) * squares_along(last_dim()),
                     {[&](DataKernel& reader, const Share& share, std::int64_t unit) {
                        read(reader, share, unit);
                      },
                      row_transposing_passes(input_.type, 1, 1),
                      [&](DataKernel& writer, const Share& /*share*/, std::int64_t unit) {
                        write(writer, unit);
                      },
                      bytes, bytes});
  }

 private:
  std::int64_t last_dim() const { return std::ssize(others_) - 1; }
  std::int64_t squares_along(std::int64_t dim) const {
    return divide_up(input_.shape[dim], kTileSide);
  }
  std::int64_t length(const Shape& corner, std::int64_t dim) const {
    return std::min(kTileSide, input_.shape[dim] - corner[dim]);
  }

  Shape corner_of(std::int64_t unit) const {
    const std::int64_t row = unit / squares_along(last_dim());
    Shape at = coordinates_of(others_, row / squares_along(across_));
    at[across_] = row % squares_along(across_) * kTileSide;
    at.back() = unit % squares_along(last_dim()) * kTileSide;
    return at;
  }

  void read(DataKernel& reader, const Share& share, std::int64_t unit) {
    const Shape at = corner_of(unit);
    const std::int64_t top = row_at(at, from_strides_);
    const std::int64_t width = length(at, last_dim());
    const std::int64_t line_bytes = kFaceSide * input_.element_bytes();
    const std::int64_t alignment = read_alignment(kernels_.op, input_);
    const std::int64_t faces = input_.is_tiled ? divide_up(width, kFaceSide) : 0;
    LocalCopies copies(kernels_, reader, share.core, false);
    reader.spend(kernels_.cost("permute.tile"));
    for (std::int64_t i = 0; i < length(at, across_); ++i) {
      const std::int64_t row = top + (i * from_strides_[across_]);
      if (!input_.is_tiled) reader.move_row(true, input_, row, at.back(), width);
      for (std::int64_t face = 0; face < faces; ++face) {
        move_lines(reader, true, input_, row, at.back() + (face * kFaceSide));
        // A line that is aligned otherwise than its place in the buffer lands beside that first.
        if ((row + face + unit - share.first) * line_bytes % alignment == 0) continue;
        reader->read_barrier();
        copies.copy(0, 0, line_bytes);
        copies.wait();
      }
    }
    reader.spend(fill_cycles(kernels_, (kTileSide - length(at, across_)) * faces * line_bytes));
    reader->read_barrier();
  }

  void write(DataKernel& writer, std::int64_t unit) {
    const PlacedTensor& output = kernels_.output();
    const Shape at = corner_of(unit);
    const std::int64_t top = row_at(at, to_strides_);
    writer.spend(kernels_.cost("permute.tile"));
    for (std::int64_t i = 0; i < length(at, last_dim()); ++i) {
      const std::int64_t row = top + (i * to_strides_.back());
      if (output.is_tiled) {
        move_lines(writer, false, output, row, at[across_]);
        move_lines(writer, false, output, row, at[across_] + kFaceSide);
      } else {
        writer.move_row(false, output, row, at[across_], length(at, across_));
      }
    }
    writer->write_barrier();
  }

  KernelSet& kernels_;
  const PlacedTensor& input_;
  std::int64_t across_;  // The input's dimension that becomes the last.
  Shape others_;
  Shape from_strides_;  // Both by the input's dimension.
  Shape to_strides_;
};

// A permute goes through the input's rows, and a transpose through the output's.
void permute_rows(KernelSet& kernels, const Shape& order) {
  const PlacedTensor& input = kernels.inputs[0];
  const PlacedTensor& output = kernels.output();
  const bool scatters = kernels.op.function == "permute";
  Shape rows = (scatters ? input : output).shape;
  rows.back() = 1;
  const Shape strides = scatters ? reordered(row_strides(output), inverse_of(order))
                                 : reordered(row_strides(input), order);
  const auto other_row = [&](std::int64_t row) {
    return row_at(coordinates_of(rows, row), strides);
  };
  const std::int64_t width = input.side(0);
  Pipeline pipeline{{}, {}, {}, width * input.element_bytes()};
  require_room(kernels.op, pipeline.in_bytes);
  pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t row) {
    reader.move_row(true, input, scatters ? row : other_row(row), 0, width);
    reader->read_barrier();
  };
  pipeline.write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t row) {
    if (scatters) writer.spend(kernels.cost("slice.row"));
    writer.move_row(false, output, scatters ? other_row(row) : row, 0, width);
    writer->write_barrier();
  };
  kernels.add_pipeline(
      kernels::split_evenly(input.height(), kernels.op.grid, CoreOrder::by_columns), pipeline);
}

void gather_transposed_rows(KernelSet& kernels, const Shape& order) {
  const PlacedTensor& input = kernels.inputs[0];
  Shape rows = kernels.output().shape;
  rows.back() = 1;
  const Shape strides = reordered(row_strides(input), order);
  gather_shards(kernels, [&](std::int64_t row, std::int64_t column) {
    return Source{&input, row_at(coordinates_of(rows, row), strides), column, input.side(0)};
  });
}

// A core transposes a whole row-major batch at a time.
void transpose_batches(KernelSet& kernels, bool within_shards) {
  const PlacedTensor& input = kernels.inputs[0];
  const std::int64_t height = divide_up(input.side(1), kTileSide);
  const std::int64_t width = divide_up(input.side(0), kTileSide);
  const std::int64_t bytes = tile_bytes(input.type);
  require_room(kernels.op, height * width * bytes);
  const auto stage = [](const PlacedTensor& tensor, bool reads) {
    return [&tensor, reads](DataKernel& kernel, const Share& /*share*/, std::int64_t batch) {
      for (std::int64_t row = 1; row <= tensor.side(1); ++row) {
        kernel.move_row(reads, tensor, (batch * tensor.side(1)) + row - 1, 0, tensor.side(0));
        if (row % kTileSide == 0 || row == tensor.side(1))
          reads ? kernel->read_barrier() : kernel->write_barrier();
      }
    };
  };
  Pipeline pipeline{stage(input, true),
                    row_transposing_passes(input.type, height, width),
                    stage(kernels.output(), false),
                    (height + 2) * width * bytes,
                    2 * height * bytes,
                    1};
  Shares shares = kernels::split_evenly(input.batches(), kernels.op.grid, CoreOrder::by_columns);
  if (within_shards) {
    // The packer fills the shard itself, unless the output's rows are wider than its registers.
    constexpr std::int64_t kMostPackedTiles = 8;
    if (height <= kMostPackedTiles) pipeline.write = nullptr;
    shares = kernels::split_by_shards(input);
    for (Share& share : shares)
      share = {share.core, share.first / input.side(1), share.count / input.side(1)};
  }
  kernels.add_pipeline(shares, pipeline);
}

bool holds_whole_batches(const TensorSpec& tensor) {
  return tensor.shard_columns() == 1 && tensor.memory.shard_height % tensor.batch_height() == 0;
}

// Returns whether the transpose has kernels of its own for these shards.
bool transpose_shards(KernelSet& kernels, const Shape& order) {
  const PlacedTensor& input = kernels.inputs[0];
  const PlacedTensor& output = kernels.output();
  const std::int64_t last = std::ssize(order) - 1;
  if (!suits_sharded_transpose(input) || !output.is_in_shards_of_l1() ||
      output.memory.sharding == Sharding::block || input.shard_columns() > 1 ||
      input.memory.bounds() != output.memory.bounds())
    return false;
  if (order[last] == last) {
    if (input.is_tiled || order[last - 1] == last - 1 || output.shard_columns() > 1) return false;
    gather_transposed_rows(kernels, order);
    return true;
  }
  const bool stays = holds_whole_batches(input) && holds_whole_batches(output);
  if (input.is_tiled && (stays || (input.batches() == 1 && output.shard_rows() == 1))) {
    kernels.add_pipeline(kernels::split_by_shards(input), {{}, {transposing_pass(kernels.op)}, {}});
    return true;
  }
  if (stays) transpose_batches(kernels, true);
  return stays;
}

}  // namespace

bool suits_sharded_transpose(const TensorSpec& tensor) {
  const MemoryConfig& memory = tensor.memory;
  return tensor.is_in_shards_of_l1() && memory.sharding != Sharding::block &&
         memory.shard_height * memory.shard_width % (kTileSide * kTileSide) == 0 &&
         tensor.height() % memory.shard_height == 0 && tensor.width() % memory.shard_width == 0;
}

void write_permutation(KernelSet& kernels, const Shape& order) {
  const TensorSpec& input = kernels.inputs[0];
  if (input.is_tiled != kernels.output().is_tiled) kernels.refuse("for changing the layout");
  const std::int64_t last = std::ssize(order) - 1;
  const bool is_transpose = kernels.op.function == "transpose" && last > 0;
  if (is_transpose && !input.is_tiled) kernels.unmeasured_part = "row-major transposes";
  if (is_transpose && transpose_shards(kernels, order)) return;
  const bool keeps_tiles = last == 0 || std::min(order[last], order[last - 1]) == last - 1;
  if (!input.is_tiled) {
    if (order[last] == last) return permute_rows(kernels, order);
    if (is_transpose && keeps_tiles) return transpose_batches(kernels, false);
    return SquarePermutation(kernels, order).add_kernels();
  }
  if (keeps_tiles) return permute_tiles(kernels, order, order[last] != last);
  if (is_block_float(input.type)) kernels.refuse("for taking block floats' tiles apart");
  if (order[last] >= last - 1) return permute_lines(kernels, order);
  SquarePermutation(kernels, order).add_kernels();
}

}  // namespace npe::detail::ops
