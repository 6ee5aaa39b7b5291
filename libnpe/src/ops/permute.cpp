// Transposes and permutations that keep the last dimension, or swap it with the one before.

#include <numeric>

#include "ops/op_writer.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kFaceSide = 16;

// Where the element at `index` of an array of `shape` lies, once its dimensions are in `order`.
std::int64_t permuted_index(const Shape& shape, const std::vector<std::size_t>& order,
                            std::int64_t index) {
  Shape at(shape.size());
  for (std::size_t dim = shape.size(); dim-- > 0; index /= shape[dim]) at[dim] = index % shape[dim];
  std::int64_t found = 0;
  for (const std::size_t dim : order) found = (found * shape[dim]) + at[dim];
  return found;
}

void permute_whole_pages(OpWriter& writer, bool transposes_tiles) {
  const Op& op = writer.op;
  const PlacedTensor& input = writer.inputs[0];
  const PlacedTensor& output = writer.output;
  Pipeline pipeline{{}, 0, {}, input.page_bytes(), output.page_bytes()};
  if (transposes_tiles) pipeline.compute_cycles = writer.cost.pass(input.type, output.type);
  if (transposes_tiles && input.is_in_shards_of_l1() && output.is_in_shards_of_l1())
    return writer.add_pipeline(split_by_shards(input), pipeline);

  std::vector<std::size_t> inverse(op.order.size());
  for (std::size_t dim = 0; dim < inverse.size(); ++dim) inverse[op.order[dim]] = dim;
  const Shape pages = output.page_shape();
  // Cores that stride over the same few banks start in step, and only slowly drift apart.
  const std::int64_t stride = permuted_index(pages, inverse, 1);
  writer.settles = std::gcd(stride, std::ssize(op.device.dram_channels)) == 1;
  pipeline.read = [&](Mover& reader, const Share& /*share*/, std::int64_t page) {
    reader.read(input, permuted_index(pages, inverse, page));
    reader->read_barrier();
  };
  pipeline.write = [&](Mover& kernel, const Share& /*share*/, std::int64_t page) {
    kernel.write(output, page);
    kernel.release_writes();
  };
  writer.add_pipeline(split_evenly(output.pages(), op.grid, CoreOrder::by_columns), pipeline);
}

// Fills the rows that pad the output's batches. A permute writes each line, a transpose each face.
void pad_lines(OpWriter& writer, Mover& kernel, std::int64_t first, std::int64_t end) {
  const PlacedTensor& output = writer.output;
  const std::int64_t columns = output.page_columns();
  const std::int64_t line_bytes = kFaceSide * output.element_bytes();
  for (std::int64_t i = first; i < end; ++i) {
    const std::int64_t last_row = (((i / columns) + 1) * output.batch_height() / kTileSide) - 1;
    for (std::int64_t line = output.side(1) % kTileSide; line < kTileSide;) {
      const std::int64_t lines =
          writer.op.function == "permute" ? 1 : kFaceSide - (line % kFaceSide);
      for (const std::int64_t half : {0, 1}) {
        kernel.move(false, output, (last_row * columns) + (i % columns),
                    (line + (half * kTileSide)) * line_bytes, lines * line_bytes);
      }
      line += lines;
    }
  }
}

// Each row of a tile goes to another one, as two lines that are half a tile wide.
void permute_lines(OpWriter& writer) {
  const PlacedTensor& input = writer.inputs[0];
  const PlacedTensor& output = writer.output;
  const Shape rows(input.shape.begin(), input.shape.end() - 1);
  const std::vector<std::size_t> order(writer.op.order.begin(), writer.op.order.end() - 1);
  const std::int64_t columns = input.page_columns();
  const std::int64_t line_bytes = kFaceSide * input.element_bytes();
  const std::int64_t padded_tiles =
      output.side(1) % kTileSide == 0 ? 0 : output.batches() * columns;
  const auto padded_before = [&](std::int64_t page) {
    return std::llround(static_cast<double>(page) * static_cast<double>(padded_tiles) /
                        static_cast<double>(input.pages()));
  };

  Pipeline pipeline{{}, 0, {}, input.page_bytes()};
  pipeline.read = [&](Mover& reader, const Share& /*share*/, std::int64_t page) {
    reader.read(input, page);
    reader->read_barrier();
  };
  pipeline.write = [&](Mover& kernel, const Share& /*share*/, std::int64_t page) {
    const std::int64_t batch = page / columns * kTileSide / input.batch_height();
    const std::int64_t top = page / columns * kTileSide % input.batch_height();
    kernel.spend(writer.cost("permute.tile"));
    for (std::int64_t face = 0; face < 4; ++face) {
      const std::int64_t first = top + (face / 2 * kFaceSide);
      for (std::int64_t row = first; row < std::min(first + kFaceSide, input.side(1)); ++row) {
        const std::int64_t to = permuted_index(rows, order, (batch * input.side(1)) + row);
        const std::int64_t line =
            (to / output.side(1) * output.batch_height()) + (to % output.side(1));
        kernel.move(false, output, (line / kTileSide * columns) + (page % columns),
                    ((line % kTileSide) + (face % 2 * kTileSide)) * line_bytes, line_bytes);
      }
    }
    // The real kernel pads at its end. Spread over the rounds, a sample has its share of that.
    pad_lines(writer, kernel, padded_before(page), padded_before(page + 1));
    kernel->write_barrier();
  };
  writer.add_pipeline(split_evenly(input.pages(), writer.op.grid, CoreOrder::by_columns), pipeline);
}

}  // namespace

void write_permute(OpWriter& writer) {
  const std::vector<std::size_t>& order = writer.op.order;
  const Tensor& input = writer.inputs[0];
  const std::size_t last = order.size() - 1;
  const std::size_t before = last > 0 ? last - 1 : 0;
  if (!input.is_tiled) {
    if (order[last] != last) writer.refuse("for moving the last dimension of a row-major tensor");
    if (input.page_columns() > 1 || writer.output.page_columns() > 1)
      writer.refuse("for rows that are cut into shards");
    return permute_whole_pages(writer, false);
  }
  if (std::min(order[last], order[before]) == before)
    return permute_whole_pages(writer, order[last] != last);
  if (order[last] != last) writer.refuse("for swapping the last dimension with a batch dimension");
  if (is_block_float(input.type)) writer.refuse("for taking block floats' tiles apart");
  permute_lines(writer);
}

}  // namespace npe::detail::ops
