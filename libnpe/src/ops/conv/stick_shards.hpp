#pragma once

#include "ops/conv/window.hpp"

// How ttnn spreads images over cores: sticks over rows of shards, and channels over their columns.
namespace npe::detail::ops {

/// A row-major shard's width is a multiple of this many bfloat16 elements, which are 16 bytes.
constexpr std::int64_t kAlignedChannels = 8;

// These count every core of a sharded config, even one that has no part of the tensor.
std::int64_t stick_cores(const MemoryConfig& memory);
std::int64_t channel_cores(const MemoryConfig& memory);

/// The most cores, up to `most`, that leave none idle when each takes a multiple of `step` units.
std::int64_t busy_cores(std::int64_t units, std::int64_t most, std::int64_t step = 1);
/// Shards that are left open, on that many cores of a grid in each direction.
MemoryConfig on_cores(Sharding sharding, std::int64_t for_sticks, std::int64_t for_channels,
                      Core grid, bool by_columns = false);

/// What ttnn's choice of cores depends on.
struct CoreRequest {
  Sharding sharding = Sharding::height;
  Core grid;
  std::int64_t output_sticks = 1;
  std::int64_t in_channels = 1;
  std::int64_t out_channels = 1;
  std::int64_t in_channel_step = kTileSide;  ///< Of a block.
  bool by_columns = false;
  bool pads_channels = true;  ///< Otherwise the cores must divide the channels evenly.
  std::int64_t stick_step = kTileSide;
  std::int64_t channel_step = kTileSide;
  std::int64_t block_steps = 1;  ///< A core's sticks are a multiple of this many steps.

  MemoryConfig cores() const;
};

/// Even shards on those cores, whose sides are multiples of the steps.
MemoryConfig with_shards(MemoryConfig cores, std::int64_t sticks, std::int64_t channels,
                         std::int64_t stick_step, std::int64_t channel_step);

/// The sticks of the output that each row of shards makes.
std::int64_t outputs_per_core(const SlidingWindow& window, const MemoryConfig& memory,
                              bool in_tiles);
/// What a halo makes of that sharded input: for each core, all the sticks under its windows.
TensorSpec haloed(const TensorSpec& input, const SlidingWindow& window, bool for_tiles);

/// Gives a row's first input the cores of its sliding window, where a report leaves them out.
void take_window_cores(ReportedCall& call, const Printed& config, bool by_columns,
                       std::int64_t shard_height);

/// The cores that a change asks for, if it moves the shards of an op that follows a halo. Throws
/// InputError if it would part the op from its shards.
std::optional<CoreRequest> changed_cores(const Change& change, const DeviceOp& before,
                                         const SlidingWindow& window, std::int64_t channels);

/// The layouts that the search may try for such an op. Each has a halo of another size.
std::vector<Candidate> other_shardings(const DeviceOp& op, const Freedom& freedom);

/// Throws InputError if a core would hold far more than its L1. Even an op that has run cannot
/// have needed that, so this keeps a damaged row from writing a huge program.
void require_room(const Launch& op, double bytes);

}  // namespace npe::detail::ops
