#pragma once

#include <string_view>
#include <tuple>

/// Describes a struct once, for the JSON writer and the Python bindings. Not for users' own types.
/// `tile.x` has the key `x`, and `time.waiting_cycles` the key `waiting_cycles`.
#define NPE_FIELDS(...)                                        \
  static constexpr std::string_view kFieldList = #__VA_ARGS__; \
  auto fields() { return std::tie(__VA_ARGS__); }              \
  auto fields() const { return std::tie(__VA_ARGS__); }
