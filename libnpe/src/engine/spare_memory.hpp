#pragma once

#include <cstddef>
#include <utility>
#include <vector>

// A run's ops are short, and each takes several simulations. So a thread keeps what one simulation
// has built up for its next.
namespace npe::detail::engine {

/// One `Memory` for each thread.
template <class Memory>
class Spare {
 public:
  /// An empty one, if none was left.
  static Memory take() { return has_ended() ? Memory() : std::exchange(slot().memory, {}); }
  static void leave(Memory memory) {
    if (!has_ended()) slot().memory = std::move(memory);
  }

 private:
  struct Slot {
    Slot() = default;
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot() { has_ended() = true; }
    Memory memory;
  };

  static Slot& slot() {
    thread_local Slot own;
    return own;
  }
  // A static object that holds a simulation outlives the main thread's slot.
  static bool& has_ended() {
    thread_local bool own = false;
    return own;
  }
};

/// Starts empty, but with the capacity of the thread's last such vector.
template <class Item>
class ReusedVector : public std::vector<Item> {
 public:
  ReusedVector() : std::vector<Item>(Spare<std::vector<Item>>::take()) {}
  ReusedVector(const ReusedVector&) = delete;
  ReusedVector& operator=(const ReusedVector&) = delete;
  ~ReusedVector() {
    constexpr std::size_t kMostKeptBytes = std::size_t{1} << 19U;
    if (this->capacity() * sizeof(Item) > kMostKeptBytes) return;
    this->clear();
    Spare<std::vector<Item>>::leave(std::move(*this));
  }
};

}  // namespace npe::detail::engine
