#pragma once

#include <fmt/format.h>
#include <simdjson.h>

#include <cmath>
#include <cstdint>
#include <string_view>

#include "npe/error.hpp"
#include "npe/types.hpp"

// Typed access to a record's values. The reader puts the file and the event before each message.

namespace npe::detail::trace {

using Value = simdjson::dom::element;

[[noreturn, gnu::noinline]] inline void reject(std::string_view key, Value value,
                                               std::string_view expected) {
  const std::string text = simdjson::minify(value);
  throw InputError(fmt::format("'{}' must be {}, but is {}", key, expected, text.substr(0, 40)));
}

[[gnu::noinline]] inline std::int64_t whole_real(std::string_view key, Value value,
                                                 std::int64_t lowest, std::int64_t highest) {
  if (double real = 0; value.is_double() && value.get(real) == simdjson::SUCCESS &&
                       real == std::floor(real) && real >= static_cast<double>(lowest) &&
                       real <= static_cast<double>(highest)) {
    return static_cast<std::int64_t>(real);
  }
  reject(key, value, fmt::format("a whole number from {} to {}", lowest, highest));
}

inline std::int64_t whole_number(std::string_view key, Value value, std::int64_t lowest,
                                 std::int64_t highest) {
  std::int64_t number = 0;
  if (value.get(number) == simdjson::SUCCESS && number >= lowest && number <= highest)
    return number;
  return whole_real(key, value, lowest, highest);
}

/// A coordinate or a small id; -1 is how old traces say "none".
inline std::int16_t short_number(std::string_view key, Value value) {
  return static_cast<std::int16_t>(whole_number(key, value, -1, INT16_MAX));
}

inline std::uint32_t byte_count(std::string_view key, Value value) {
  return static_cast<std::uint32_t>(whole_number(key, value, 0, std::int64_t{1} << 30U));
}

template <class Type>
Type typed(std::string_view key, Value value, std::string_view expected) {
  Type result{};
  if (value.get(result) != simdjson::SUCCESS) reject(key, value, expected);
  return result;
}

inline std::string_view text(std::string_view key, Value value) {
  constexpr std::size_t kLongestName = 1024;
  const auto name = typed<std::string_view>(key, value, "text");
  if (name.size() > kLongestName) reject(key, value, "text of at most 1024 bytes");
  return name;
}

inline Noc noc_named(std::string_view key, Value value) {
  const std::string_view name = text(key, value);
  if (name == "NOC_0") return Noc::noc0;
  if (name == "NOC_1") return Noc::noc1;
  reject(key, value, "NOC_0 or NOC_1");
}

}  // namespace npe::detail::trace
