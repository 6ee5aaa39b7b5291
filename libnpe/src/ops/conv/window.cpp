#include "ops/conv/window.hpp"

#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kLongestImageSide = std::int64_t{1} << 24U;
constexpr std::int64_t kLongestWindowSide = 4096;

bool is_by_position(const Printed& value) {
  return std::ranges::all_of(value.items, [](const Printed& one) { return one.key.empty(); });
}

HeightWidth pair_in(const Printed& value) {
  const Shape sides = value.integers();
  require(sides.size() == 2, "its sliding window cannot be read");
  return {sides[0], sides[1]};
}

// ttnn prints spaces around this one's equals sign, so its value is the item after its name.
HeightWidth output_padding_in(const Printed& config) {
  const auto name = std::ranges::find(config.items, "output_padding", &Printed::word);
  const bool has_value = name != config.items.end() && name + 1 != config.items.end();
  return pair_in(has_value ? name[1] : field_of(config, "output_padding", 6));
}

// Where the input's first pixel lies in the padded image.
std::int64_t origin_of(const SlidingWindow& window, std::size_t axis) {
  const std::int64_t before = window.padding[2 * axis];
  return window.output_padding ? window.span(axis) - 1 - before : before;
}

// The top left stick of an output's window.
std::int64_t corner_of(const SlidingWindow& window, std::int64_t output) {
  const auto along = [&](std::size_t axis, std::int64_t position) {
    if (!window.scale) return position * (window.output_padding ? 1 : window.stride[axis]);
    const std::int64_t scale = (*window.scale)[axis];
    return ((2 * position) + 1 + scale) / (2 * scale);
  };
  const std::int64_t row = output / window.output_side(1);
  const std::int64_t padded_row =
      (row / window.output_side(0) * window.padded_side(0)) + along(0, row % window.output_side(0));
  return (padded_row * window.padded_side(1)) + along(1, output % window.output_side(1));
}

}  // namespace

const Printed& attribute_of(const ReportedCall& call, std::string_view name) {
  const Printed& plain = call.attributes[name];
  return plain ? plain : call.attributes[std::string(name) + "_"];
}

const Printed& field_of(const Printed& value, std::string_view name, std::size_t position) {
  return is_by_position(value) && position < value.items.size() ? value.items[position]
                                                                : value[name];
}

SlidingWindow SlidingWindow::of(const Printed& config) {
  SlidingWindow window{.batch_size = field_of(config, "batch_size", 0).integer().value_or(0),
                       .input_hw = pair_in(field_of(config, "input_hw", 2)),
                       .kernel_size = pair_in(field_of(config, "window_hw", 3)),
                       .stride = pair_in(field_of(config, "stride_hw", 4)),
                       .dilation = pair_in(field_of(config, "dilation_hw", 7))};
  window.set_padding(
      (config["pad_hw"] ? config["pad_hw"] : field_of(config, "padding", 5)).integers());
  const HeightWidth scale{field_of(config, "scale_h", 9).integer().value_or(1),
                          field_of(config, "scale_w", 10).integer().value_or(1)};
  if (field_of(config, "is_bilinear", 15).flag().value_or(scale != HeightWidth{1, 1}))
    window.scale = scale;
  if (field_of(config, "is_transpose", 16).flag() == true)
    window.output_padding = output_padding_in(config);
  window.replicates = field_of(config, "padding_mode", 18).name() == "replicate";
  if (const Printed& further = field_of(config, "ceil_pad_hw", 8)) {
    window.padding[1] += pair_in(further)[0];
    window.padding[3] += pair_in(further)[1];
  } else if (field_of(config, "ceil_mode", 17).flag() == true) {
    window.pad_for_partial_windows();
  }
  window.check();
  return window;
}

void SlidingWindow::set_padding(const Shape& sides) {
  require(sides.size() == 1 || sides.size() == 2 || sides.size() == 4,
          "padding: expected [height, width] or [top, bottom, left, right]");
  for (std::size_t i = 0; i < padding.size(); ++i)
    padding[i] = sides[i * sides.size() / padding.size()];
}

void SlidingWindow::pad_for_partial_windows() {
  check();
  for (const std::size_t axis : {0, 1}) {
    const std::int64_t room = padded_side(axis) - span(axis);
    const std::int64_t last_start = round_up(room, stride[axis]);
    if (last_start < input_hw[axis] + padding[2 * axis])
      padding[(2 * axis) + 1] += last_start - room;
  }
}

void SlidingWindow::check() const {
  const auto require_range = [](std::string_view name, const auto& values, std::int64_t lowest,
                                std::int64_t highest) {
    if (std::ranges::min(values) < lowest || std::ranges::max(values) > highest)
      throw InputError(fmt::format("{} must be {} to {}", name, lowest, highest));
  };
  require_range("batch_size", std::array{batch_size}, 1, kLongestImageSide);
  require_range("the input's height and width", input_hw, 1, kLongestImageSide);
  require_range("kernel_size", kernel_size, 1, kLongestWindowSide);
  require_range("stride", stride, 1, kLongestWindowSide);
  require_range("dilation", dilation, 1, kLongestWindowSide);
  require_range("padding", padding, 0, kLongestImageSide);
  require_range("output_padding", output_padding.value_or(HeightWidth{}), 0, kLongestWindowSide);
  require_range("scale", scale.value_or(stride), 1, kLongestWindowSide);
  double sticks = as_real(batch_size);
  for (const std::size_t axis : {0, 1}) {
    require(padded_side(axis) >= span(axis), "the kernel is larger than the padded input");
    require(origin_of(*this, axis) >= 0,
            "a transposed convolution's padding must be smaller than its kernel");
    sticks *= as_real(std::max(padded_side(axis), output_side(axis)));
  }
  require(sticks <= INT32_MAX, "the padded images have more than 2^31 pixels");
}

std::int64_t SlidingWindow::padded_side(std::size_t axis) const {
  const std::int64_t both = padding[2 * axis] + padding[(2 * axis) + 1];
  if (!output_padding) return input_hw[axis] + both;
  return ((input_hw[axis] - 1) * stride[axis]) + (2 * span(axis)) - 1 - both +
         (*output_padding)[axis];
}

std::int64_t SlidingWindow::output_side(std::size_t axis) const {
  if (scale) return input_hw[axis] * (*scale)[axis];
  return ((padded_side(axis) - span(axis)) / (output_padding ? 1 : stride[axis])) + 1;
}

StickRange SlidingWindow::outputs_within(StickRange wanted) const {
  return {wanted.first, std::clamp<std::int64_t>(output_sticks() - wanted.first, 0, wanted.count)};
}

StickRange SlidingWindow::sticks_under(StickRange outputs) const {
  const std::int64_t all = output_sticks();
  if (outputs.first >= all && (scale || all == 1)) return {};
  const std::int64_t first = std::min(outputs.first, all - 1);
  const std::int64_t last = std::min(outputs.first + outputs.count, all) - 1;
  // When upsampling, two rows of the output may lie over the same row of the input.
  const std::int64_t width = output_side(1);
  const std::int64_t lowest =
      std::min(corner_of(*this, first), corner_of(*this, std::min(last, round_up(first, width))));
  const std::int64_t highest = std::max(
      corner_of(*this, last), corner_of(*this, std::max(first, (last / width * width) - 1)));
  return {lowest, highest - lowest + ((span(0) - 1) * padded_side(1)) + span(1)};
}

StickRun SlidingWindow::run_at(std::int64_t stick) const {
  const HeightWidth gap = output_padding ? stride : HeightWidth{1, 1};
  const auto pixel_at = [&](std::size_t axis, std::int64_t at) -> std::optional<std::int64_t> {
    const std::int64_t last = (input_hw[axis] - 1) * gap[axis];
    if (replicates) at = std::clamp<std::int64_t>(at, 0, last);
    return at < 0 || at > last || at % gap[axis] != 0 ? std::nullopt
                                                      : std::optional(at / gap[axis]);
  };
  const std::int64_t padded_row = stick / padded_side(1);
  const std::int64_t rest_of_row = padded_side(1) - (stick % padded_side(1));
  const std::int64_t x = (stick % padded_side(1)) - origin_of(*this, 1);
  const auto row = pixel_at(0, (padded_row % padded_side(0)) - origin_of(*this, 0));
  const auto column = pixel_at(1, x);
  if (!row) return {rest_of_row, std::nullopt};
  if (!column) return {1, std::nullopt};
  const bool is_within_row = gap[1] == 1 && *column == x;
  const std::int64_t input_row = (padded_row / padded_side(0) * input_hw[0]) + *row;
  return {is_within_row ? std::min(rest_of_row, input_hw[1] - x) : 1,
          (input_row * input_hw[1]) + *column};
}

}  // namespace npe::detail::ops
