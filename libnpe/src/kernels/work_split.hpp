#pragma once

#include <vector>

#include "npe/tensor.hpp"

namespace npe::detail::kernels {

/// One core's part of the work: a run of units, or a rectangle of them.
struct Share {
  Core core;
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t width = INT64_MAX;
  std::int64_t stride = 0;  ///< From one row of the rectangle to the next.

  std::int64_t unit(std::int64_t index) const {
    return first + (index / width * stride) + (index % width);
  }
};
using Shares = std::vector<Share>;

enum class CoreOrder : std::uint8_t { by_rows, by_columns };

/// As even as can be, with the larger shares first.
Shares split_evenly(std::int64_t units, Core grid, CoreOrder order);
/// Equal shares on as few cores as that needs, but for a shorter last one.
Shares split_into_blocks(std::int64_t units, Core grid, CoreOrder order);
/// Each core takes the pages of its own shard.
Shares split_by_shards(const TensorSpec& tensor);
std::int64_t largest_count(const Shares& shares);

}  // namespace npe::detail::kernels
