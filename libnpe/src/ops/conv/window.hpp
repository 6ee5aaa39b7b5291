#pragma once

#include <array>
#include <optional>
#include <vector>

#include "ops/reported_call.hpp"

// The geometry that halo, convolution and pooling share. A stick is one pixel with its channels.
// Sticks are counted through the padded images, row by row.
namespace npe::detail::ops {

using HeightWidth = std::array<std::int64_t, 2>;

struct StickRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// Sticks of the padded images that follow each other, and do so in the input too.
struct StickRun {
  std::int64_t count = 0;
  std::optional<std::int64_t> source;  ///< None for padding.
};

struct SlidingWindow {
  std::int64_t batch_size = 1;
  HeightWidth input_hw = {1, 1};
  HeightWidth kernel_size = {1, 1};
  HeightWidth stride = {1, 1};
  std::array<std::int64_t, 4> padding = {};  ///< Top, bottom, left and right.
  HeightWidth dilation = {1, 1};
  /// Only of a transposed convolution, whose stride spreads the input's pixels apart.
  std::optional<HeightWidth> output_padding = std::nullopt;
  std::optional<HeightWidth> scale = std::nullopt;  ///< Only of a bilinear upsampling.
  bool replicates = false;                          ///< The padding repeats the nearest pixel.
  NPE_FIELDS(batch_size, input_hw, kernel_size, stride, padding, dilation, output_padding, scale,
             replicates)

  /// Of a SlidingWindowConfig in a report or a graph. Throws InputError.
  static SlidingWindow of(const Printed& config);
  /// From ttnn's two or four numbers, or one for all sides. Throws InputError.
  void set_padding(const Shape& sides);
  /// Pads further, so that a last window that is partly outside counts, as in `ceil_mode`.
  void pad_for_partial_windows();
  /// Throws InputError. The functions below need a window that has passed.
  void check() const;

  // Axis 0 is the height.
  std::int64_t span(std::size_t axis) const {
    return (dilation[axis] * (kernel_size[axis] - 1)) + 1;
  }
  std::int64_t padded_side(std::size_t axis) const;
  std::int64_t output_side(std::size_t axis) const;
  std::int64_t taps() const { return kernel_size[0] * kernel_size[1]; }
  std::int64_t input_sticks() const { return batch_size * input_hw[0] * input_hw[1]; }
  std::int64_t output_sticks() const { return batch_size * output_side(0) * output_side(1); }

  /// The part of `wanted` that the output has.
  StickRange outputs_within(StickRange wanted) const;
  /// The padded sticks that those outputs need. A core beyond the last output gets its window.
  StickRange sticks_under(StickRange outputs) const;
  /// The run that begins at that padded stick. It ends with its row at the latest.
  StickRun run_at(std::int64_t stick) const;
};

/// An attribute of a row, whose name has an underscore after it in some releases.
const Printed& attribute_of(const ReportedCall& call, std::string_view name);
/// A field of a printed struct: by its name in a report, and by its position in a graph.
const Printed& field_of(const Printed& value, std::string_view name, std::size_t position);

}  // namespace npe::detail::ops
