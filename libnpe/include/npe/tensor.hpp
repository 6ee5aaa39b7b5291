#pragma once

#include <cstdint>
#include <vector>

#include "npe/error.hpp"
#include "npe/types.hpp"

namespace npe {

constexpr std::int64_t kTileSide = 32;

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
constexpr bool is_block_float(DataType type) {
  return type == DataType::bfloat8_b || type == DataType::bfloat4_b;
}

/// A rectangle of cores, with both of its corners.
struct CoreRange {
  Core first;
  Core last;

  Core size() const { return {last.column - first.column + 1, last.row - first.row + 1}; }
  bool operator==(const CoreRange&) const = default;
  NPE_FIELDS(first, last)
};

/// A sharded config may leave its cores and the size of its shards open. The op then spreads the
/// tensor evenly over the cores that it may use.
struct MemoryConfig {
  bool is_l1 = false;
  Sharding sharding = Sharding::interleaved;
  std::vector<CoreRange> cores = {};  // NOLINT(readability-redundant-member-init)
  std::int64_t shard_height = 0;      ///< In elements.
  std::int64_t shard_width = 0;
  bool by_columns = false;

  /// The smallest rectangle that holds all the cores.
  CoreRange bounds() const;
  std::int64_t core_count() const;
  /// Takes the cores of a grid that begins at (0,0).
  void use_grid(Core grid) { cores = {{{}, {grid.column - 1, grid.row - 1}}}; }
  bool operator==(const MemoryConfig&) const = default;
  NPE_FIELDS(is_l1, sharding, cores, shard_height, shard_width, by_columns)
};

using Shape = std::vector<std::int64_t>;

/// Memory sees a tensor as one matrix: its batches stacked, and each padded to whole tiles.
struct TensorSpec {
  Shape shape;
  DataType type = DataType::bfloat16;
  bool is_tiled = true;
  MemoryConfig memory = {};  // NOLINT(readability-redundant-member-init)

  /// The size of a dimension counted from the last, which is 1 beyond the first.
  std::int64_t side(std::size_t from_last) const {
    return from_last < shape.size() ? shape[shape.size() - 1 - from_last] : 1;
  }
  std::int64_t batches() const;
  std::int64_t batch_height() const { return padded(side(1)); }
  std::int64_t height() const { return batches() * batch_height(); }
  std::int64_t width() const { return padded(side(0)); }
  std::int64_t element_bytes() const { return tile_bytes(type) / (kTileSide * kTileSide); }

  // A page is a tile, or as much of a row as one shard holds.
  std::int64_t page_height() const { return is_tiled ? kTileSide : 1; }
  std::int64_t page_width() const;
  std::int64_t page_rows() const { return height() / page_height(); }
  std::int64_t page_columns() const;
  std::int64_t pages() const { return page_rows() * page_columns(); }
  std::int64_t page_bytes() const {
    return is_tiled ? tile_bytes(type) : page_width() * element_bytes();
  }
  /// The shape in pages, for a tensor whose rows are not cut into shards.
  Shape page_shape() const;

  bool is_sharded() const { return memory.sharding != Sharding::interleaved; }
  bool is_in_shards_of_l1() const { return is_sharded() && memory.is_l1; }
  bool lacks_shards() const { return is_sharded() && memory.shard_height == 0; }
  // These, and the pages of a row-major tensor, need shards that are not left open.
  std::int64_t shard_rows() const;
  std::int64_t shard_columns() const;
  std::int64_t shard_page_rows() const { return memory.shard_height / page_height(); }
  std::int64_t shard_page_columns() const { return memory.shard_width / page_width(); }
  Core shard_core(std::int64_t row, std::int64_t column) const;
  /// Whether each shard is made of whole pages, and has a core.
  bool has_valid_shards() const;
  /// What the fullest core holds.
  std::int64_t l1_bytes(std::int64_t l1_banks) const;

  /// Spreads the tensor evenly over its cores.
  void shard_evenly();
  /// Fills in the shards that were left open. Throws InputError for a bad shape or core range.
  void complete(Core grid);
  /// Throws InputError if its shape, type, layout and shards do not go together.
  void check() const;

  bool operator==(const TensorSpec&) const = default;
  NPE_FIELDS(shape, type, is_tiled, memory)

 private:
  std::int64_t padded(std::int64_t side) const {
    return is_tiled ? (side + kTileSide - 1) / kTileSide * kTileSide : side;
  }
};

}  // namespace npe
