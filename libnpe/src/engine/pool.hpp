#pragma once

#include <cstdint>
#include <vector>

#include "engine/spare_memory.hpp"

namespace npe::detail::engine {

/// Objects addressed by small ids that are reused, so a long run stops allocating.
/// add() invalidates references.
template <class Item>
class Pool {
 public:
  std::uint32_t add(const Item& item) {
    if (free_.empty()) {
      items_.push_back(item);
      return static_cast<std::uint32_t>(items_.size() - 1);
    }
    const std::uint32_t id = free_.back();
    free_.pop_back();
    items_[id] = item;
    return id;
  }

  void remove(std::uint32_t id) { free_.push_back(id); }
  Item& operator[](std::uint32_t id) { return items_[id]; }
  const Item& operator[](std::uint32_t id) const { return items_[id]; }

 private:
  ReusedVector<Item> items_;
  std::vector<std::uint32_t> free_;
};

}  // namespace npe::detail::engine
