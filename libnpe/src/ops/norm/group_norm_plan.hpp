#pragma once

#include <optional>
#include <vector>

#include "ops/op.hpp"

// Group norm gives each core whole groups of channels, for some of the rows of one image or for
// whole images. The cores that share an image's groups are a team, whose first core sums their
// statistics.
namespace npe::detail::ops {

struct GroupNormCore {
  Core core;
  std::int64_t first_row = 0;  ///< In tiles.
  std::int64_t column = 0;     ///< Which part of the channels it has.
  std::int64_t images = 1;
};

struct GroupNormPlan {
  std::vector<std::vector<GroupNormCore>> teams = {};  // NOLINT(readability-redundant-member-init)
  std::int64_t rows = 1;                               ///< Of tiles, that a core has of one image.
  std::int64_t channels = 1;                           ///< Of one core.
  std::int64_t group_channels = 1;
  std::int64_t block_rows = 1;  ///< Those of an interleaved input that are in L1 together.

  /// A negative mask lets a sharded row-major output take the place of the tilized input.
  bool has_negative_mask = false;

  /// Both throw InputError if the groups and the images cannot be dealt out to those cores.
  static GroupNormPlan for_shards(const TensorSpec& input, std::int64_t groups);
  static GroupNormPlan for_interleaved(const TensorSpec& input, std::int64_t groups, Core grid,
                                       std::int64_t out_blocks);

  std::int64_t groups() const { return channels / group_channels; }
  std::int64_t width_tiles() const { return divide_up(channels, kTileSide); }
  /// The most tiles across which a group lies. Each group is worked on as if it were that wide.
  std::int64_t group_tiles() const;
  std::int64_t buffer_bytes(const TensorSpec& input, bool is_out_tiled) const;
};

/// Whether ttnn takes that grid for an interleaved input.
bool suits_group_norm(const TensorSpec& input, std::int64_t groups, Core grid);
/// The grid that ttnn picks within `most` for an interleaved input, if any suits it.
std::optional<Core> group_norm_grid(const TensorSpec& input, std::int64_t groups, Core most);
/// The largest rectangle within `most` whose even shards hold whole tiles of rows and whole groups.
MemoryConfig group_norm_shards(const TensorSpec& input, std::int64_t groups, Core most);

void lower_group_norm(KernelSet& kernels, const GroupNormPlan& plan);

}  // namespace npe::detail::ops
