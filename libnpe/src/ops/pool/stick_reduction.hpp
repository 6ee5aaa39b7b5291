#pragma once

#include <functional>
#include <vector>

#include "ops/op.hpp"

// Pooling, bilinear upsampling and grid_sample make their output one stick at a time
// (compute_pool_2d.cpp). A reader gathers the sticks that go into it as the rows of a few tiles,
// and the compute kernel reduces their columns. Two readers take sticks in turn.
namespace npe::detail::ops {

/// The part of one stick's work that fills one slot of a reader's circular buffer.
struct StickChunk {
  std::int64_t first_channel = 0;
  std::int64_t channels = 0;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
};

// NOLINTBEGIN(readability-redundant-member-init): callers may then omit any field.
struct StickReduction {
  struct Reader {
    const char* proc;
    Noc noc;
  };
  static constexpr Reader kFirstReader{"BRISC", Noc::noc0};
  static constexpr Reader kSecondReader{"NCRISC", Noc::noc1};

  std::int64_t channels = 0;
  std::int64_t rows = 0;         ///< The sticks that go into each one.
  std::int64_t chunk_tiles = 8;  ///< Across the channels.
  std::int64_t chunk_rows = kTileSide;
  std::vector<Reader> readers = {kFirstReader, kSecondReader};
  /// The sticks of one round of the loop. A share counts sticks, and has whole rounds or one more.
  std::int64_t round_sticks = 2;
  double further_cycles = 0;  ///< Of the compute kernel, for each stick.
  std::function<void(DataKernel&, const Share&, std::size_t reader)> prepare = {};
  std::function<void(DataKernel&, std::int64_t stick, const StickChunk&)> gather = {};
  /// For an output that is not made in its place: the sticks of a page, and the writer's step.
  std::int64_t page_sticks = 1;
  std::function<void(DataKernel&, std::int64_t page)> write = {};

  std::vector<StickChunk> chunks() const;
  /// Of one reader's slot.
  std::int64_t slot_bytes(DataType type) const;
  void lower(KernelSet& kernels, const Shares& shares) const;
};
// NOLINTEND(readability-redundant-member-init)

/// Each core of a sharded output makes the sticks of its own shard, of which there are `sticks` in
/// all. A share's stride is its row of shards.
Shares sticks_by_shards(const TensorSpec& output, std::int64_t sticks);

}  // namespace npe::detail::ops
