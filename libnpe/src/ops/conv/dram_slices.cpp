#include "ops/conv/dram_slices.hpp"

#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

// Each slice is several device ops to simulate.
constexpr std::int64_t kMostSlices = 256;

std::size_t axis_of(SliceType type) { return type == SliceType::dram_height ? 0 : 1; }

// A slice of the width takes whole tiles.
std::int64_t slice_step(const DramSlicing& slicing, SliceType type) {
  return type == SliceType::dram_width ? slicing.output.page_height() : 1;
}

std::int64_t steps_along(const DramSlicing& slicing, SliceType type) {
  return divide_up(slicing.window.output_side(axis_of(type)), slice_step(slicing, type));
}

// As even as can be, with the larger ones first.
WindowSlice nth_slice(const DramSlicing& slicing, DramSliceConfig config, std::int64_t index) {
  const SlidingWindow& whole = slicing.window;
  const std::size_t axis = axis_of(config.slice_type);
  const std::int64_t steps = steps_along(slicing, config.slice_type);
  const auto start_of = [&](std::int64_t slice) {
    const std::int64_t step =
        (slice * (steps / config.num_slices)) + std::min(slice, steps % config.num_slices);
    return std::min(whole.output_side(axis), step * slice_step(slicing, config.slice_type));
  };
  const std::int64_t start = start_of(index);
  const std::int64_t end = start_of(index + 1);
  const std::int64_t side = whole.input_hw[axis];
  const std::int64_t first = (start * whole.stride[axis]) - whole.padding[2 * axis];
  const std::int64_t beyond =
      end == whole.output_side(axis)
          ? side + whole.padding[(2 * axis) + 1]
          : first + ((end - start - 1) * whole.stride[axis]) + whole.span(axis);
  WindowSlice slice{whole, {}, {}, {whole.output_side(0), whole.output_side(1)}};
  slice.input_start[axis] = std::max<std::int64_t>(0, first);
  slice.output_start[axis] = start;
  slice.output_size[axis] = end - start;
  slice.window.input_hw[axis] = std::min(side, beyond) - slice.input_start[axis];
  slice.window.padding[2 * axis] = std::max<std::int64_t>(0, -first);
  slice.window.padding[(2 * axis) + 1] = std::max<std::int64_t>(0, beyond - side);
  slice.is_whole = slice.window.input_hw == whole.input_hw;
  require(slice.window.input_hw[axis] > 0, "a slice would hold nothing but padding");
  return slice;
}

std::optional<DramSliceConfig> fewest_slices(const DramSlicing& slicing, SliceType type,
                                             std::int64_t free_bytes) {
  const std::int64_t steps = steps_along(slicing, type);
  for (DramSliceConfig tried{type, 1}; tried.num_slices <= std::min(steps, kMostSlices);
       ++tried.num_slices) {
    // Every other slice is like one of these.
    const std::int64_t last = tried.num_slices - 1;
    const std::array unlike{std::int64_t{0}, std::min<std::int64_t>(1, last),
                            steps % tried.num_slices, last};
    const auto fits = [&](std::int64_t index) {
      return slicing.l1_bytes(nth_slice(slicing, tried, index)) <= free_bytes;
    };
    if (std::ranges::all_of(unlike, fits)) return tried;
  }
  return std::nullopt;
}

bool prefers_height(const DramSlicing& slicing) {
  constexpr std::int64_t kNarrowestForTiles = 200;
  const auto [height, width] = slicing.window.input_hw;
  return slicing.output.is_tiled ? width < kNarrowestForTiles || height > width
                                 : height > 3 * width;
}

}  // namespace

const std::vector<std::string_view>& names_of(SliceType /*any*/) {
  static const std::vector<std::string_view> kNames{"l1_full", "dram_height", "dram_width"};
  return kNames;
}

void read_value(const JsonNode& node, DramSliceConfig& config) {
  if (node.is_text()) return support::read_value(node, config.slice_type);
  support::read_value<DramSliceConfig>(node, config);
}

DramSliceConfig DramSlicing::completed(const std::optional<DramSliceConfig>& given,
                                       const Launch& op, std::int64_t l1_small_bytes) const {
  if (given && given->num_slices != 0) {
    const std::int64_t most = std::min(kMostSlices, steps_along(*this, given->slice_type));
    if (given->num_slices > 0 && given->num_slices <= most) return *given;
    throw InputError(fmt::format("num_slices: this output can have 1 to {} slices", most));
  }
  std::vector types{SliceType::dram_height, SliceType::dram_width};
  if (!prefers_height(*this)) std::ranges::reverse(types);
  if (given) types = {given->slice_type};
  const std::int64_t free_bytes = std::llround(op.device.constants.l1_op_bytes) - l1_small_bytes;
  for (const SliceType type : types) {
    if (const auto found = fewest_slices(*this, type, free_bytes)) return *found;
  }
  throw InputError(
      fmt::format("even in slices, the op does not fit in the {} free bytes of L1", free_bytes));
}

void DramSlicing::add_slices(ImageChain& chain, DramSliceConfig config) const {
  const TensorSpec images = chain.tensor;
  const std::int64_t batch = window.batch_size;
  for (std::int64_t index = 0; index < config.num_slices; ++index) {
    const WindowSlice slice = nth_slice(*this, config, index);
    const auto corners = [&](HeightWidth start, HeightWidth size, std::int64_t channels) {
      return std::pair(Shape{0, start[0], start[1], 0},
                       Shape{batch, start[0] + size[0], start[1] + size[1], channels});
    };
    const auto [from, to] = corners(slice.input_start, slice.window.input_hw, images.side(0));
    chain.tensor = images;
    chain.run("padded_slice", {{"padded_slice_start", from}, {"padded_slice_end", to}},
              {{}, input_memory(slice)});
    run(slice);

    if (!output.is_tiled && chain.tensor.memory.sharding == Sharding::width)
      chain.to_memory({.is_l1 = true});
    if (!output.is_tiled) chain.to_rows();
    const auto [start, end] = corners(slice.output_start, slice.output_size, output.side(0));
    Op write = chain.next("slice_write", {{"start", start}, {"end", end}});
    write.inputs.push_back({output});
    chain.run(std::move(write));
  }
}

}  // namespace npe::detail::ops
