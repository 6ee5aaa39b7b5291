// Between rows and tiles. The unit of work is a strip: 32 rows, or an equal part of their width.

#include <cmath>

#include "ops/matmul_config.hpp"
#include "ops/op_writer.hpp"

namespace npe::detail::ops {
namespace {

// ttnn cuts wider tensors into squares, if that keeps more cores busy.
constexpr std::int64_t kWidestWholeStrip = 32;

class Strips {
 public:
  Strips(OpWriter& writer, const PlacedTensor& tiles, const PlacedTensor& rows)
      : writer_(writer), tiles_(tiles), rows_(rows), width_(tiles.page_columns()) {
    if (!tiles.is_tiled || rows.is_tiled) writer.refuse("for an input that has its layout already");
    if (tiles.batches() != rows.batches()) writer.refuse("for padding batches");
    const Tensor& leader = writer.inputs[0].is_in_shards_of_l1() ? writer.inputs[0] : writer.output;
    if (leader.is_in_shards_of_l1()) {
      follow_shards(leader);
    } else {
      spread();
    }
  }

  Pipeline pipeline(double tile_cycles, double strip_cycles) const {
    const std::int64_t bytes = width_ * std::max(tiles_.page_bytes(), tile_bytes(rows_.type));
    const bool is_roomy =
        writer_.op.function == "untilize" &&
        4 * static_cast<double>(bytes) < writer_.op.device.constants.l1_op_bytes / 2;
    return {{},    (static_cast<double>(width_) * tile_cycles) + strip_cycles,
            {},    bytes,
            bytes, is_roomy ? 2 : 1};
  }

  template <class Visit>
  void for_each_tile(std::int64_t strip, const Visit& visit) const {
    const std::int64_t first = strip % across() * width_;
    for (std::int64_t i = first; i < std::min(first + width_, tiles_.page_columns()); ++i)
      visit((strip / across() * tiles_.page_columns()) + i);
  }

  /// Moves the rows that are no padding, and returns how many bytes are.
  std::int64_t move_rows(Mover& kernel, bool reads, std::int64_t strip, bool waits_for_each) const {
    const std::int64_t batch = strip / across() * kTileSide / tiles_.batch_height();
    const std::int64_t top = strip / across() * kTileSide % tiles_.batch_height();
    const std::int64_t column = strip % across() * width_ * kTileSide;
    const std::int64_t padded = std::min(width_ * kTileSide, tiles_.width() - column);
    const std::int64_t elements = std::clamp<std::int64_t>(rows_.width() - column, 0, padded);
    const std::int64_t count = std::clamp<std::int64_t>(rows_.side(1) - top, 0, kTileSide);
    const double row_cycles = reads ? 0 : writer_.cost("untilize.row");
    for (std::int64_t row = top; row < top + count; ++row) {
      kernel.move_row(reads, rows_, (batch * rows_.side(1)) + row, column, elements);
      if (!reads) kernel.spend(row_cycles);
      if (waits_for_each) reads ? kernel->read_barrier() : kernel->write_barrier();
    }
    return ((kTileSide * padded) - (count * elements)) * rows_.element_bytes();
  }

  Shares shares;

 private:
  std::int64_t across() const { return divide_up(tiles_.page_columns(), width_); }

  void follow_shards(const Tensor& leader) {
    const bool cuts_tiles = rows_.is_in_shards_of_l1() && rows_.shard_columns() > 1 &&
                            rows_.memory.shard_width % kTileSide != 0;
    const bool changes_cores = rows_.is_in_shards_of_l1() && tiles_.is_in_shards_of_l1() &&
                               (rows_.shard_rows() != tiles_.shard_rows() ||
                                rows_.shard_columns() != tiles_.shard_columns());
    if (cuts_tiles || changes_cores) writer_.refuse("for tiles whose rows lie on other cores");
    width_ = divide_up(leader.memory.shard_width, kTileSide);
    const std::int64_t height = divide_up(tiles_.page_rows(), leader.shard_rows());
    for (std::int64_t row = 0; row * height < tiles_.page_rows(); ++row) {
      for (std::int64_t column = 0; column < std::min(across(), leader.shard_columns()); ++column) {
        shares.push_back({leader.shard_core(row, column), (row * height * across()) + column,
                          std::min(height, tiles_.page_rows() - (row * height)), 1, across()});
      }
    }
  }

  void spread() {
    const Op& op = writer_.op;
    const std::int64_t cores = area(op.grid);
    const std::int64_t height = tiles_.page_rows();
    if (op.function == "untilize" && !op.uses(OlderKernel::untilize_by_rows) &&
        2 * height <= cores) {
      width_ /= divisors_of(width_, cores / height).front();
      shares = split_evenly(height * across(), op.grid, CoreOrder::by_rows);
      return;
    }
    const auto most =
        static_cast<std::int64_t>(op.device.constants.l1_op_bytes) / 4 / tile_bytes(rows_.type);
    if ((width_ > kWidestWholeStrip && 2 * height <= cores) || width_ > most) {
      const auto side = std::ceil(std::sqrt(static_cast<double>(divide_up(tiles_.pages(), cores))));
      width_ = std::clamp<std::int64_t>(static_cast<std::int64_t>(side), 1,
                                        std::max<std::int64_t>(1, most));
    }
    shares = split_into_blocks(height * across(), op.grid, CoreOrder::by_columns);
  }

  OpWriter& writer_;
  const PlacedTensor& tiles_;
  const PlacedTensor& rows_;
  std::int64_t width_;  // In tiles.
};

}  // namespace

void write_tilize(OpWriter& writer) {
  const PlacedTensor& input = writer.inputs[0];
  const Strips strips(writer, writer.output, input);
  Pipeline pipeline = strips.pipeline(writer.cost("tilize.tile"), writer.cost("tilize.strip"));
  const bool waits_for_each =
      writer.op.function != "tilize" && writer.op.uses(OlderKernel::barrier_per_page);
  if (!input.is_in_shards_of_l1()) {
    pipeline.read = [&](Mover& reader, const Share& /*share*/, std::int64_t strip) {
      const std::int64_t padding_bytes = strips.move_rows(reader, true, strip, waits_for_each);
      if (padding_bytes > 0)
        reader.spend(static_cast<double>(padding_bytes) / 4 * writer.cost("fill.word"));
      reader->read_barrier();
    };
  }
  if (!writer.output.is_in_shards_of_l1()) {
    pipeline.write = [&](Mover& kernel, const Share& /*share*/, std::int64_t strip) {
      strips.for_each_tile(strip, [&](std::int64_t page) {
        kernel.write(writer.output, page);
        kernel.release_writes();
        kernel.spend(writer.cost("queue"));
      });
    };
  }
  writer.add_pipeline(strips.shares, pipeline);
}

void write_untilize(OpWriter& writer) {
  const Op& op = writer.op;
  const PlacedTensor& input = writer.inputs[0];
  const Strips strips(writer, input, writer.output);
  Pipeline pipeline = strips.pipeline(
      op.uses(OlderKernel::slow_untilize)
          ? writer.cost("untilize.slow_tile")
          : std::max(writer.cost.unpack(input.type), writer.cost.pack(writer.output.type)),
      writer.cost("untilize.strip"));
  const bool unpads = op.function != "untilize";
  if (!input.is_in_shards_of_l1()) {
    pipeline.read = [&](Mover& reader, const Share& /*share*/, std::int64_t strip) {
      strips.for_each_tile(strip, [&](std::int64_t page) {
        reader.read(input, page);
        if (!unpads && !op.uses(OlderKernel::untilize_by_rows)) return;
        reader->read_barrier();
        reader.spend(writer.cost("queue"));
      });
      reader->read_barrier();
    };
  }
  if (!writer.output.is_in_shards_of_l1()) {
    pipeline.write = [&](Mover& kernel, const Share& /*share*/, std::int64_t strip) {
      strips.move_rows(kernel, false, strip, unpads && !input.is_in_shards_of_l1());
      kernel->write_barrier();
    };
  }
  writer.add_pipeline(strips.shares, pipeline);
}

}  // namespace npe::detail::ops
