#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "npe/types.hpp"

namespace npe::detail::inline support {

constexpr std::int64_t divide_up(std::int64_t whole, std::int64_t part) {
  return (whole + part - 1) / part;
}
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) {
  return divide_up(value, step) * step;
}
constexpr double as_real(std::int64_t count) { return static_cast<double>(count); }

/// From the largest down, and none above `most`.
inline std::vector<std::int64_t> divisors_of(std::int64_t number, std::int64_t most = INT32_MAX) {
  std::vector<std::int64_t> divisors;
  for (std::int64_t low = 1; low * low <= number; ++low) {
    if (number % low != 0) continue;
    divisors.push_back(low);
    if (low * low < number) divisors.push_back(number / low);
  }
  std::erase_if(divisors, [&](std::int64_t divisor) { return divisor > most; });
  std::ranges::sort(divisors, std::greater());
  return divisors;
}

/// The most columns or rows of cores that an input may name.
constexpr int kWidestGrid = 128;

constexpr std::int64_t area(Core grid) { return std::int64_t{grid.column} * grid.row; }

/// The n-th core of a grid that begins at (0,0).
constexpr Core core_in(Core grid, std::int64_t index, bool by_columns = false) {
  const auto number = static_cast<int>(index);
  return by_columns ? Core{number / grid.row, number % grid.row}
                    : Core{number % grid.column, number / grid.column};
}

}  // namespace npe::detail::inline support
