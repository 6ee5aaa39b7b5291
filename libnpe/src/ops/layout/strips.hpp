#pragma once

#include "ops/op.hpp"

// Between rows and tiles. The unit of work is a strip: 32 rows, or an equal part of their width.
namespace npe::detail::ops {

// ttnn cuts wider tensors into squares, if that keeps more cores busy.
constexpr std::int64_t kWidestWholeStrip = 32;

class Strips {
 public:
  Strips(KernelSet& kernels, const PlacedTensor& tiles, const PlacedTensor& rows,
         bool use_multicore, bool takes_single_tiles = false)
      : kernels_(kernels), tiles_(tiles), rows_(rows), width_(tiles.page_columns()) {
    if (!tiles.is_tiled || rows.is_tiled)
      kernels.refuse("for an input that has its layout already");
    if (tiles.batches() != rows.batches()) kernels.refuse("for padding batches");
    const TensorSpec& leader =
        kernels.inputs[0].is_in_shards_of_l1() ? kernels.inputs[0] : kernels.output();
    if (!use_multicore || takes_single_tiles) {
      take_one_core(takes_single_tiles);
    } else if (leader.is_in_shards_of_l1() && keeps_cores()) {
      follow_shards(leader);
    } else {
      spread(kernels.op.grid);
    }
  }

  /// Whether the compute kernel works on its core's shard, so that no kernel need move it.
  bool is_in_place(const TensorSpec& tensor) const {
    return follows_shards_ && tensor.is_in_shards_of_l1();
  }

  Pipeline pipeline(Math math) const {
    const std::int64_t bytes = width_ * std::max(tiles_.page_bytes(), tile_bytes(rows_.type));
    const bool is_roomy =
        kernels_.op.function == "untilize" &&
        4 * static_cast<double>(bytes) < kernels_.op.device.constants.l1_op_bytes / 2;
    return {
        {},
        {{"convert", math, width_, kernels_.inputs[0].type, kernels_.output().type, {}, width_}},
        {},
        bytes,
        bytes,
        is_roomy ? 2 : 1};
  }

  template <class Visit>
  void for_each_tile(std::int64_t strip, const Visit& visit) const {
    const std::int64_t first = column_of(strip) * width_;
    for (std::int64_t i = first; i < std::min(first + width_, tiles_.page_columns()); ++i)
      visit((row_of(strip) * tiles_.page_columns()) + i);
  }

  /// Moves the rows that are no padding, and returns how many bytes are.
  std::int64_t move_rows(DataKernel& kernel, bool reads, std::int64_t strip,
                         bool waits_for_each) const {
    const std::int64_t batch = row_of(strip) * kTileSide / tiles_.batch_height();
    const std::int64_t top = row_of(strip) * kTileSide % tiles_.batch_height();
    const std::int64_t column = column_of(strip) * width_ * kTileSide;
    const std::int64_t padded = std::min(width_ * kTileSide, tiles_.width() - column);
    const std::int64_t elements = std::clamp<std::int64_t>(rows_.width() - column, 0, padded);
    const std::int64_t count = std::clamp<std::int64_t>(rows_.side(1) - top, 0, kTileSide);
    const double row_cycles = reads ? 0 : kernels_.cost("untilize.row");
    for (std::int64_t row = top; row < top + count; ++row) {
      const std::int64_t own = (batch * rows_.side(1)) + row;
      if (in_squares_ && reads && !rows_.is_sharded()) {
        // It reads on past the end of the row.
        kernel.move(true, rows_, own, column * rows_.element_bytes(),
                    padded * rows_.element_bytes());
      } else {
        kernel.move_row(reads, rows_, own, column, elements);
      }
      if (!reads) kernel.spend(row_cycles);
      if (waits_for_each || in_squares_) reads ? kernel->read_barrier() : kernel->write_barrier();
    }
    return ((kTileSide * padded) - (count * elements)) * rows_.element_bytes();
  }

  Shares shares;

 private:
  std::int64_t across() const { return divide_up(tiles_.page_columns(), width_); }
  // The strips of squares are counted down the columns.
  std::int64_t row_of(std::int64_t strip) const {
    return in_squares_ ? strip % tiles_.page_rows() : strip / across();
  }
  std::int64_t column_of(std::int64_t strip) const {
    return in_squares_ ? strip / tiles_.page_rows() : strip % across();
  }

  // Whether each tile's rows lie on its own core.
  bool keeps_cores() const {
    const bool cuts_tiles = rows_.is_in_shards_of_l1() && rows_.shard_columns() > 1 &&
                            rows_.memory.shard_width % kTileSide != 0;
    const bool changes_cores = rows_.is_in_shards_of_l1() && tiles_.is_in_shards_of_l1() &&
                               (rows_.shard_rows() != tiles_.shard_rows() ||
                                rows_.shard_columns() != tiles_.shard_columns());
    return !cuts_tiles && !changes_cores;
  }

  // A strip is the largest equal part of a row of tiles whose two forms fit in half of L1.
  void take_one_core(bool takes_single_tiles) {
    const auto most = static_cast<std::int64_t>(kernels_.op.device.constants.l1_op_bytes) / 2 /
                      (tiles_.page_bytes() + tile_bytes(rows_.type));
    width_ = takes_single_tiles ? 1 : divisors_of(width_, std::max<std::int64_t>(1, most)).front();
    shares = {{{0, 0}, 0, tiles_.page_rows() * across()}};
  }

  void follow_shards(const TensorSpec& leader) {
    follows_shards_ = true;
    width_ = divide_up(leader.memory.shard_width, kTileSide);
    const std::int64_t height = divide_up(tiles_.page_rows(), leader.shard_rows());
    for (std::int64_t row = 0; row * height < tiles_.page_rows(); ++row) {
      for (std::int64_t column = 0; column < std::min(across(), leader.shard_columns()); ++column) {
        shares.push_back({leader.shard_core(row, column), (row * height * across()) + column,
                          std::min(height, tiles_.page_rows() - (row * height)), 1, across()});
      }
    }
  }

  void spread(Core grid) {
    const Launch& op = kernels_.op;
    const std::int64_t cores = area(grid);
    const std::int64_t height = tiles_.page_rows();
    if (op.function == "untilize" && !op.uses(OlderKernel::untilize_by_rows) &&
        2 * height <= cores) {
      width_ /= divisors_of(width_, cores / height).front();
      shares = kernels::split_evenly(height * across(), grid, CoreOrder::by_rows);
      return;
    }
    shares = kernels::split_into_blocks(height, grid, CoreOrder::by_columns);
    const std::int64_t room =
        static_cast<std::int64_t>(op.device.constants.l1_op_bytes) - op.l1_tensor_bytes();
    const std::int64_t most =
        std::max<std::int64_t>(1, room / 2 / std::max(tiles_.page_bytes(), tile_bytes(rows_.type)));
    const bool is_wide = width_ > kWidestWholeStrip && !op.inputs[0].is_sharded() &&
                         (batch_rows() > kWidestWholeStrip || width_ > batch_rows());
    if (width_ <= most && !is_wide) return;
    const std::int64_t side = square_side(cores);
    if (width_ <= most && squares(side) <= std::ssize(shares)) return;
    if (side <= most) return cut_into_squares(side, grid);
    width_ = most;
    shares = kernels::split_into_blocks(height * across(), grid, CoreOrder::by_columns);
  }

  std::int64_t batch_rows() const { return tiles_.batch_height() / kTileSide; }
  std::int64_t squares(std::int64_t side) const {
    return divide_up(batch_rows(), side) * divide_up(tiles_.page_columns(), side);
  }

  // In tiles: the smallest that cuts a batch into fewer squares than there are cores.
  std::int64_t square_side(std::int64_t cores) const {
    const std::int64_t longest = std::max(batch_rows(), tiles_.page_columns());
    std::int64_t side = divide_up(longest, cores);
    while (side < longest && squares(side) >= cores) ++side;
    return side;
  }

  // A core takes the same square of each batch.
  void cut_into_squares(std::int64_t side, Core grid) {
    in_squares_ = true;
    width_ = std::min(side, width_);
    shares.clear();
    for (std::int64_t top = 0; top < batch_rows(); top += side) {
      const std::int64_t rows = std::min(side, batch_rows() - top);
      for (std::int64_t column = 0; column < across(); ++column) {
        shares.push_back({core_in(grid, std::ssize(shares), true),
                          (column * tiles_.page_rows()) + top, rows * tiles_.batches(), rows,
                          batch_rows()});
      }
    }
  }

  KernelSet& kernels_;
  const PlacedTensor& tiles_;
  const PlacedTensor& rows_;
  std::int64_t width_;  // In tiles.
  bool follows_shards_ = false;
  bool in_squares_ = false;
};

/// The input in the other layout. The functions that pad or unpad take their shape from the caller.
inline TensorSpec in_layout(const DeviceOp& op, bool is_tiled) {
  TensorSpec output = op.like_first(op.inputs[0].shape);
  output.is_tiled = is_tiled;
  if (!is_tiled && is_block_float(output.type)) output.type = DataType::bfloat16;
  if (op.function.ends_with("padding") && !op.call.outputs.empty())
    output.shape = op.call.outputs[0].shape.value_or(output.shape);
  return output;
}

}  // namespace npe::detail::ops
