#include "ops/norm/group_norm_plan.hpp"

#include <numeric>

#include "ops/conv/stick_shards.hpp"
#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

std::int64_t tile_rows_of(const TensorSpec& input) { return divide_up(input.height(), kTileSide); }

// An interleaved input's channels are cut into this many parts, each of whole tiles and groups. The
// grid's further columns count as further rows.
std::int64_t channel_parts(const TensorSpec& input, std::int64_t groups, Core grid) {
  if (input.width() % kTileSide != 0) return 0;
  return divisors_of(std::gcd(groups, input.width() / kTileSide), grid.column).front();
}

bool deals_images(std::int64_t images, std::int64_t rows_of_cores) {
  return images >= rows_of_cores || rows_of_cores % images == 0;
}

// `core_at` takes a row of cores and a part of the channels.
template <class CoreAt>
void form_teams(GroupNormPlan& plan, std::int64_t images, std::int64_t rows_of_cores,
                std::int64_t parts, const CoreAt& core_at) {
  const std::int64_t size = std::max<std::int64_t>(1, rows_of_cores / images);
  for (std::int64_t part = 0; part < parts; ++part) {
    for (std::int64_t row = 0, first_row = 0; row < rows_of_cores; ++row) {
      const std::int64_t own = std::max<std::int64_t>(
          1, (images / rows_of_cores) + (row < images % rows_of_cores ? 1 : 0));
      if (row % size == 0) plan.teams.emplace_back();
      plan.teams.back().push_back({core_at(row, part), first_row, part, own});
      first_row += own * plan.rows;
    }
  }
}

}  // namespace

GroupNormPlan GroupNormPlan::for_shards(const TensorSpec& input, std::int64_t groups) {
  const MemoryConfig& memory = input.memory;
  const std::int64_t images = input.shape[0];
  const std::int64_t rows_of_cores = input.shard_rows();
  GroupNormPlan plan{.channels = memory.shard_width, .group_channels = input.side(0) / groups};
  require(memory.shard_height % kTileSide == 0 && plan.channels % plan.group_channels == 0,
          "each shard must hold whole tiles of rows, and whole groups");
  require(std::max(images, rows_of_cores) % std::min(images, rows_of_cores) == 0,
          "each row of shards must hold whole images, or an even part of one");
  plan.rows = plan.block_rows =
      std::max<std::int64_t>(1, memory.shard_height / kTileSide / divide_up(images, rows_of_cores));
  form_teams(plan, images, rows_of_cores, input.shard_columns(),
             [&](std::int64_t row, std::int64_t part) { return input.shard_core(row, part); });
  return plan;
}

GroupNormPlan GroupNormPlan::for_interleaved(const TensorSpec& input, std::int64_t groups,
                                             Core grid, std::int64_t out_blocks) {
  constexpr std::int64_t kElementsPerBlock = std::int64_t{256} * 256;
  constexpr std::int64_t kMostChosenBlocks = 256;
  const std::int64_t parts = channel_parts(input, groups, grid);
  require(parts > 0, "an interleaved input's channels must be a multiple of 32");
  const std::int64_t images = input.shape[0];
  const std::int64_t rows_of_cores = grid.column / parts * grid.row;
  require(deals_images(images, rows_of_cores),
          "core_grid: each image must have the same number of cores");
  GroupNormPlan plan{.rows = divide_up(tile_rows_of(input), std::max(images, rows_of_cores)),
                     .channels = input.width() / parts,
                     .group_channels = input.width() / groups};
  if (out_blocks == -1) {
    const std::int64_t wanted =
        input.batch_height() * input.width() / (kElementsPerBlock * parts * rows_of_cores);
    for (out_blocks = 1; out_blocks < std::min(wanted, kMostChosenBlocks);) out_blocks *= 2;
  }
  require(out_blocks > 0 && out_blocks <= plan.rows,
          "num_out_blocks must be -1, or from 1 to a core's rows of tiles");
  plan.block_rows = plan.rows / out_blocks;
  form_teams(plan, images, rows_of_cores, parts, [&](std::int64_t row, std::int64_t part) {
    return core_in(grid, (part * rows_of_cores) + row, true);
  });
  return plan;
}

std::int64_t GroupNormPlan::group_tiles() const {
  std::int64_t most = 1;
  for (std::int64_t group = 0; group < std::min(groups(), kTileSide); ++group)
    most =
        std::max(most, divide_up((group * group_channels % kTileSide) + group_channels, kTileSide));
  return most;
}

std::int64_t GroupNormPlan::buffer_bytes(const TensorSpec& input, bool is_out_tiled) const {
  constexpr std::int64_t kSingleTiles = 8;   // Constants and statistics.
  constexpr std::int64_t kBlocksAtOnce = 7;  // Of an interleaved input.
  const std::int64_t copies =
      (input.is_tiled ? 0 : 1) + (is_out_tiled || has_negative_mask ? 0 : 1);
  const std::int64_t shard_tiles = input.memory.shard_height / kTileSide * width_tiles();
  const std::int64_t group_rows =
      input.is_sharded()
          ? rows
          : ((kBlocksAtOnce + (is_out_tiled ? 0 : 2)) * block_rows) + (input.is_tiled ? 0 : rows);
  return ((copies * shard_tiles) + ((group_rows + 2) * group_tiles()) + (2 * width_tiles()) +
          kSingleTiles) *
         tile_bytes(input.type);
}

bool suits_group_norm(const TensorSpec& input, std::int64_t groups, Core grid) {
  const std::int64_t parts = channel_parts(input, groups, grid);
  const std::int64_t rows_of_cores = parts > 0 ? grid.column / parts * grid.row : 0;
  return parts > 0 && tile_rows_of(input) % rows_of_cores == 0 &&
         deals_images(input.shape[0], rows_of_cores);
}

// The widest that leaves no column idle, and then the highest.
std::optional<Core> group_norm_grid(const TensorSpec& input, std::int64_t groups, Core most) {
  for (Core grid = most; grid.column > 0; --grid.column) {
    for (grid.row = most.row; grid.row > 0; --grid.row) {
      if (suits_group_norm(input, groups, grid) &&
          grid.column % channel_parts(input, groups, grid) == 0)
        return grid;
    }
  }
  return std::nullopt;
}

MemoryConfig group_norm_shards(const TensorSpec& input, std::int64_t groups, Core most) {
  const bool in_blocks = input.memory.sharding == Sharding::block;
  const std::int64_t channel_step = input.is_tiled ? kTileSide : kAlignedChannels;
  const std::int64_t images = input.shape[0];
  Core best{1, 1};
  for (std::int64_t i = 0; i < area(most); ++i) {
    const Core grid{core_in(most, i).column + 1, core_in(most, i).row + 1};
    const std::int64_t rows = in_blocks ? grid.row : area(grid);
    const std::int64_t parts = in_blocks ? grid.column : 1;
    if (area(grid) > area(best) && tile_rows_of(input) % rows == 0 && groups % parts == 0 &&
        input.width() % (parts * channel_step) == 0 && input.width() >= parts * kTileSide &&
        std::max(images, rows) % std::min(images, rows) == 0)
      best = grid;
  }
  MemoryConfig cores{.is_l1 = true, .sharding = input.memory.sharding};
  cores.use_grid(best);
  return with_shards(cores, input.height(), input.width(), kTileSide, channel_step);
}

}  // namespace npe::detail::ops
