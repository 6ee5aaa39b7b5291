#pragma once

#include <map>

#include "search/steps.hpp"

namespace npe::detail::search {

/// ttnn's allocator of L1, which takes the first fit from the top. A place is a depth below the top
/// of L1.
class Allocator {
 public:
  /// Returns kNone for what is not in L1.
  std::size_t allocate(std::int64_t bytes, std::size_t step) {
    if (bytes <= 0) return kNone;
    std::int64_t depth = 0;
    for (const auto& [start, block] : taken_) {
      if (start - depth >= bytes) break;
      depth = start + block.bytes;
    }
    taken_[depth] = {bytes, step};
    return static_cast<std::size_t>(depth);
  }
  std::size_t share(std::size_t place) {
    if (place != kNone) ++taken_[static_cast<std::int64_t>(place)].holders;
    return place;
  }
  void free(std::size_t place) {
    const auto block = taken_.find(static_cast<std::int64_t>(place));
    if (place != kNone && --block->second.holders == 0) taken_.erase(block);
  }
  /// With the step that placed the lowest block.
  std::pair<std::int64_t, std::size_t> depth() const {
    if (taken_.empty()) return {0, 0};
    const auto& [start, block] = *taken_.rbegin();
    return {start + block.bytes, block.step};
  }

 private:
  struct Block {
    std::int64_t bytes = 0;
    std::size_t step = 0;
    int holders = 1;
  };
  std::map<std::int64_t, Block> taken_;
};

}  // namespace npe::detail::search
