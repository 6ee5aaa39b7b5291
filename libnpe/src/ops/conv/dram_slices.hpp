#pragma once

#include <functional>

#include "ops/conv/image_chain.hpp"

// Images that do not fit in L1 stay in DRAM, and are cut into slices of their height or width. For
// each, ttnn reads the slice into shards, runs the op, and writes the result into its place.
namespace npe::detail::ops {

enum class SliceType : std::uint8_t { l1_full, dram_height, dram_width };
const std::vector<std::string_view>& names_of(SliceType any);

struct DramSliceConfig {
  SliceType slice_type = SliceType::l1_full;
  std::int64_t num_slices = 0;  ///< 0 leaves it to ttnn.
  NPE_FIELDS(slice_type, num_slices)
};
/// The name of a type alone stands for its config.
void read_value(const JsonNode& node, DramSliceConfig& config);

/// What most models open their device with. ttnn keeps its windows' tables there.
constexpr std::int64_t kUsualL1SmallBytes = 32768;

struct WindowSlice {
  SlidingWindow window;  ///< Over just this slice's part of the input.
  HeightWidth input_start = {};
  HeightWidth output_start = {};
  HeightWidth output_size = {};
  bool is_whole = false;  ///< It takes all of the input.

  /// The columns that would make its output as wide as whole tiles.
  std::int64_t spare_columns() const {
    return round_up(output_size[1], kTileSide) - output_size[1];
  }
};

struct DramSlicing {
  SlidingWindow window;
  TensorSpec output;  ///< In DRAM, as `[batch, height, width, channels]`.
  /// The shards into which a slice is read.
  std::function<MemoryConfig(const WindowSlice&)> input_memory;
  /// ttnn's estimate of what the op needs of a core's L1 for a slice.
  std::function<std::int64_t(const WindowSlice&)> l1_bytes;
  /// Adds the op's own calls, on the chain's latest tensor.
  std::function<void(const WindowSlice&)> run;

  /// Fills in what is left to ttnn, which takes the fewest slices that fit. Throws InputError.
  DramSliceConfig completed(const std::optional<DramSliceConfig>& given, const Launch& op,
                            std::int64_t l1_small_bytes) const;
  /// Adds the calls of all slices, for a chain whose latest tensor is the images in DRAM.
  void add_slices(ImageChain& chain, DramSliceConfig config) const;
};

}  // namespace npe::detail::ops
