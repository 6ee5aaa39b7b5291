#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "npe/types.hpp"

namespace npe::detail::inline support {

inline std::int64_t share_of(std::int64_t whole, double share) {
  return std::llround(static_cast<double>(whole) * share);
}

/// The lower one if there are two. `values` must not be empty.
inline Cycle median(std::vector<Cycle> values) {
  const auto middle = values.begin() + ((std::ssize(values) - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// The median distance from the median, which a few outliers do not move.
inline Cycle spread(std::vector<Cycle> values) {
  const Cycle centre = median(values);
  for (Cycle& value : values) value = std::abs(value - centre);
  return median(std::move(values));
}

}  // namespace npe::detail::inline support
