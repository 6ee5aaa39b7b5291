#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "npe/program_builder.hpp"

namespace npe::detail::ops {

constexpr std::int64_t kTileSide = 32;

constexpr std::int64_t divide_up(std::int64_t whole, std::int64_t part) {
  return (whole + part - 1) / part;
}
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) {
  return divide_up(value, step) * step;
}
constexpr std::int64_t area(Core grid) { return std::int64_t{grid.column} * grid.row; }

/// The n-th core of a grid that begins at (0,0).
Core core_in(Core grid, std::int64_t index, bool by_columns = false);

enum class DataType : std::uint8_t {
  bfloat16,
  bfloat8_b,
  bfloat4_b,
  float32,
  int32,
  uint32,
  uint16,
  uint8
};
enum class Sharding : std::uint8_t { interleaved, height, width, block };

std::int64_t tile_bytes(DataType type);
/// Its elements share exponents, so it exists only in tiles.
inline bool is_block_float(DataType type) {
  return type == DataType::bfloat8_b || type == DataType::bfloat4_b;
}

struct Memory {
  bool is_l1 = false;
  Sharding sharding = Sharding::interleaved;
  Core grid;                      ///< Of the shards.
  std::int64_t shard_height = 0;  ///< In elements.
  std::int64_t shard_width = 0;
  bool by_columns = false;
  bool operator==(const Memory&) const = default;
};

using Shape = std::vector<std::int64_t>;

/// Memory sees a tensor as one matrix: its batches stacked, and each padded to whole tiles.
struct Tensor {
  Shape shape;
  DataType type = DataType::bfloat16;
  bool is_tiled = true;
  Memory memory;

  /// The size of a dimension counted from the last, which is 1 beyond the first.
  std::int64_t side(std::size_t from_last) const {
    return from_last < shape.size() ? shape[shape.size() - 1 - from_last] : 1;
  }
  std::int64_t batches() const;
  std::int64_t batch_height() const { return round_up(side(1), page_height()); }
  std::int64_t height() const { return batches() * batch_height(); }
  std::int64_t width() const { return round_up(side(0), page_height()); }
  std::int64_t element_bytes() const { return tile_bytes(type) / (kTileSide * kTileSide); }

  // A page is a tile, or as much of a row as one shard holds.
  std::int64_t page_height() const { return is_tiled ? kTileSide : 1; }
  std::int64_t page_width() const;
  std::int64_t page_rows() const { return height() / page_height(); }
  std::int64_t page_columns() const { return divide_up(width(), page_width()); }
  std::int64_t pages() const { return page_rows() * page_columns(); }
  std::int64_t page_bytes() const {
    return is_tiled ? tile_bytes(type) : page_width() * element_bytes();
  }
  /// The shape in pages, for a tensor whose rows are not cut into shards.
  Shape page_shape() const;

  bool is_sharded() const { return memory.sharding != Sharding::interleaved; }
  bool is_in_shards_of_l1() const { return is_sharded() && memory.is_l1; }
  std::int64_t shard_rows() const { return divide_up(height(), memory.shard_height); }
  std::int64_t shard_columns() const { return divide_up(width(), memory.shard_width); }
  std::int64_t shard_page_rows() const { return memory.shard_height / page_height(); }
  std::int64_t shard_page_columns() const { return memory.shard_width / page_width(); }
  Core shard_core(std::int64_t row, std::int64_t column) const;

  /// Spreads the tensor evenly over the shards of `memory.grid`.
  void shard_evenly();
  /// Throws InputError if its type, layout and shards do not go together.
  void check() const;
  /// What the fullest core holds.
  std::int64_t l1_bytes(std::int64_t l1_banks) const;
};

/// The cores that hold an interleaved tensor's pages in L1, in tt-metal's shuffled order.
std::vector<Core> l1_banks_of(Core grid);

/// A tensor with the place of each page.
struct PlacedTensor : Tensor {
  std::vector<Core> l1_banks;
  std::uint32_t dram_address = 0;

  Place place(std::int64_t page, std::int64_t offset_bytes = 0) const;
};

}  // namespace npe::detail::ops
