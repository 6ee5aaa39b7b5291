#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "npe/types.hpp"

namespace npe::detail::inline support {

/// Collects one warning per code: its first message, and how often it occurred.
class Warnings {
 public:
  /// `describe` makes the message, and is called only for a new code.
  template <class Describe>
  void add(std::string_view code, const Describe& describe, std::int64_t count = 1) {
    const auto known = std::ranges::find(entries_, code, &Entry::code);
    if (known == entries_.end()) {
      entries_.push_back({std::string(code), describe(), count});
    } else {
      known->count += count;
    }
  }

  bool has(std::string_view code) const {
    return std::ranges::count(entries_, code, &Entry::code) > 0;
  }

  void merge(const Warnings& other) {
    for (const Entry& entry : other.entries_) {
      add(entry.code, [&] { return entry.message; }, entry.count);
    }
  }

  std::vector<Warning> list() const {
    std::vector<Warning> warnings;
    warnings.reserve(entries_.size());
    for (const auto& [code, message, count] : entries_) {
      warnings.push_back(
          {code, count == 1 ? message : fmt::format("{} ({} times)", message, count)});
    }
    return warnings;
  }

 private:
  struct Entry {
    std::string code;
    std::string message;
    std::int64_t count;
  };
  std::vector<Entry> entries_;
};

}  // namespace npe::detail::inline support
