#pragma once

#include "ops/definition.hpp"

// A box within a tensor of images, which `padded_slice` reads and `slice_write` writes.
namespace npe::detail::ops {

struct ImageSlice {
  const Shape& start;
  const Shape& end;

  /// Throws InputError unless it lies within the tensor, or within its tiles.
  void check(const TensorSpec& images, const Shape& step) const {
    require(images.shape.size() == 4 && start.size() == 4 && end.size() == 4,
            "the tensor and the slice's start and end must have four dimensions");
    require(!images.is_sharded(), "the tensor that is sliced must be interleaved");
    const Shape padded{images.shape[0], images.shape[1], images.batch_height(), images.width()};
    for (std::size_t dim = 0; dim < 4; ++dim) {
      require(0 <= start[dim] && start[dim] < end[dim] && end[dim] <= padded[dim],
              "the slice must lie within the tensor, and not be empty");
    }
    require(start[3] == 0 && std::ranges::count(step, 1) == std::ssize(step),
            "there is a model only for steps of 1, from the first channel on");
  }

  std::int64_t side(std::size_t dim) const { return end[dim] - start[dim]; }
  std::int64_t sticks() const { return side(0) * side(1) * side(2); }
  /// The tensor's row of pages that holds the n-th stick, if each row of the slice has `width`.
  std::int64_t page_row(const TensorSpec& images, std::int64_t stick, std::int64_t width) const {
    const std::int64_t row = stick / width;
    const std::int64_t image_row =
        ((start[0] + (row / side(1))) * images.shape[1]) + start[1] + (row % side(1));
    return ((image_row * images.batch_height()) + start[2] + (stick % width)) /
           images.page_height();
  }
};

}  // namespace npe::detail::ops
