#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "engine/flows.hpp"

namespace npe::detail::engine {

/// Flows that outlast their simulation. Routing them afresh for each took a fifth of the time of a
/// run of short ops, nearly all of which use the same cores and DRAM channels.
class FlowStore {
 public:
  struct Entry {
    std::uint32_t id = program::kNone;  ///< In this simulation, once it has used the flow.
    Flow flow;                          ///< Without targets until it is made.
    /// Of a multicast. Its key has only the rectangle's number, which each program gives anew.
    std::unique_ptr<program::Rectangle> rectangle;
  };

  /// The thread's spare one if that was made for such a device, else an empty one.
  static std::unique_ptr<FlowStore> open(const device::Device& device);
  /// Forgets the ids, and makes it the thread's spare one unless it has grown too large.
  static void close(std::unique_ptr<FlowStore> store);

  explicit FlowStore(device::Device device) : device_(std::move(device)) {}

  /// A new key gets an empty entry.
  Entry& entry_of(std::uint64_t key) {
    Entry* entry = place_of(key).entry;
    return entry != nullptr ? *entry : add(key);
  }
  /// Gives the entry the next id.
  std::uint32_t use(Entry& entry) {
    entry.id = static_cast<std::uint32_t>(used_.size());
    used_.push_back(&entry);
    return entry.id;
  }

 private:
  struct Slot {
    std::uint64_t key = 0;
    Entry* entry = nullptr;
  };
  static constexpr unsigned kFirstBits = 8;

  // Open addressing, since the standard maps divide and chase pointers.
  Slot& place_of(std::uint64_t key) {
    constexpr std::uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;
    std::size_t index = (key * kGoldenRatio) >> (64 - bits_);
    while (slots_[index].entry != nullptr && slots_[index].key != key)
      index = (index + 1) & (slots_.size() - 1);
    return slots_[index];
  }
  Entry& add(std::uint64_t key);

  device::Device device_;
  std::deque<Entry> entries_;
  std::vector<Entry*> used_;
  unsigned bits_ = kFirstBits;
  std::vector<Slot> slots_ = std::vector<Slot>(std::size_t{1} << kFirstBits);
};

}  // namespace npe::detail::engine
