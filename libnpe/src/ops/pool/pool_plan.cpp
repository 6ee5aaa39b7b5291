#include "ops/pool/pool_plan.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kPoolFaceSide = 16;

}  // namespace

StickReduction PoolPlan::reduction(const MemoryConfig& cores) const {
  StickReduction made{.channels = divide_up(channels, channel_cores(cores)), .rows = window.taps()};
  const std::int64_t last_tile = channels / channel_cores(cores) % kTileSide;
  if (last_tile > 0 && last_tile <= kPoolFaceSide) made.chunk_rows = kPoolFaceSide;
  // The sums of a large window are kept in float32, so half as many fit in the registers.
  if (averages && made.rows > made.chunk_rows) made.chunk_tiles = 4;
  if (return_indices) made.chunk_tiles = 1;
  return made;
}

DataType PoolPlan::index_type() const {
  return window.input_hw[0] * window.input_hw[1] <= UINT16_MAX ? DataType::uint16
                                                               : DataType::uint32;
}

std::vector<TensorSpec> PoolPlan::outputs(const MemoryConfig& cores) const {
  // The packer writes both faces of a last tile, unless it is the only one and fits in the first.
  const std::int64_t own = divide_up(channels, channel_cores(cores));
  const bool fills_tiles = is_out_tiled || (own > kPoolFaceSide && own % kTileSide < kPoolFaceSide);
  std::vector<TensorSpec> made(
      return_indices ? 2 : 1,
      {{1, 1, window.output_sticks(), channels},
       output_type,
       is_out_tiled,
       with_shards(cores, window.output_sticks(), channels, is_out_tiled ? kTileSide : 1,
                   fills_tiles ? kTileSide : kPoolFaceSide)});
  if (return_indices) made[1].type = index_type();
  return made;
}

std::int64_t PoolPlan::buffer_bytes(const MemoryConfig& output) const {
  const StickReduction sizes = reduction(output);
  const std::int64_t tile = tile_bytes(DataType::bfloat16);
  // Two slots for each reader and for each list of divisors, and a tile of the padding's value.
  std::int64_t bytes =
      (4 * sizes.slot_bytes(DataType::bfloat16)) + ((has_varying_divisor ? 5 : 3) * tile);
  if (is_out_tiled) bytes += divide_up(sizes.channels, kTileSide) * tile;
  if (return_indices)
    bytes += tile + ((sizes.rows > sizes.chunk_rows ? 8 : 6) * tile_bytes(index_type()));
  if (config_tensor_in_dram) bytes += 2 + ((has_varying_divisor ? 12 : 6) * output.shard_height);
  return bytes;
}

}  // namespace npe::detail::ops
