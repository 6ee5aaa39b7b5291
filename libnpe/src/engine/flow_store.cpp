#include "engine/flow_store.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "engine/spare_memory.hpp"

namespace npe::detail::engine {
namespace {

// Each takes about 600 bytes. 64 cores that read and write every bank need 1,536.
constexpr std::size_t kMostKeptFlows = 5000;

// Compares all that Flows::make() reads.
bool has_same_flows(const device::Device& one, const device::Device& other) {
  using Values = std::array<double, sizeof(device::Constants) / sizeof(double)>;
  const auto layout = [](const device::NocLayout& noc) {
    return std::tuple(noc.x_first, noc.step, noc.dateline);
  };
  const auto tiles = &device::DramChannel::tiles;
  return one.width == other.width && one.torus == other.torus && one.tiles == other.tiles &&
         one.noc_count == other.noc_count &&
         std::bit_cast<Values>(one.constants) == std::bit_cast<Values>(other.constants) &&
         std::ranges::equal(one.nocs, other.nocs, {}, layout, layout) &&
         std::ranges::equal(one.dram_channels, other.dram_channels, {}, tiles, tiles);
}

}  // namespace

std::unique_ptr<FlowStore> FlowStore::open(const device::Device& device) {
  std::unique_ptr<FlowStore> store = Spare<std::unique_ptr<FlowStore>>::take();
  if (store && has_same_flows(store->device_, device)) return store;
  return std::make_unique<FlowStore>(device);
}

void FlowStore::close(std::unique_ptr<FlowStore> store) {
  if (store->entries_.size() > kMostKeptFlows) return;
  for (Entry* entry : store->used_) entry->id = program::kNone;
  store->used_.clear();
  Spare<std::unique_ptr<FlowStore>>::leave(std::move(store));
}

FlowStore::Entry& FlowStore::add(std::uint64_t key) {
  if (2 * entries_.size() >= slots_.size()) {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    ++bits_;
    for (const Slot& slot : old) {
      if (slot.entry != nullptr) place_of(slot.key) = slot;
    }
  }
  place_of(key) = {key, &entries_.emplace_back()};
  return entries_.back();
}

}  // namespace npe::detail::engine
