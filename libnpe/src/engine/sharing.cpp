#include "engine/sharing.hpp"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>

namespace npe::detail::engine {
namespace {

class Sharing {
 public:
  Sharing(const program::Program& program, std::span<const FlowUsers* const> chips)
      : program_(program),
        chips_(chips),
        groups_(program.processors.size()),
        issues_(program.processors.size()) {
    for (const FlowUsers* chip : chips) {
      for (const auto& [first, other] : chip->together) {
        groups_.union_set(first, other);
        issues_[other] = true;
      }
    }
    for_each_flow([&](const Flow& /*flow*/, std::uint32_t user) { issues_[user] = true; });
  }

  std::vector<bool> contended() {
    claim_ends();
    // Links are many, and matter only to a group that is uncontended so far.
    if (std::ranges::count(count_issuers_by_group(), 1) > 0) claim_links();
    const std::vector<int> issuers = count_issuers_by_group();
    std::vector<bool> found(issues_.size());
    for (std::size_t i = 0; i < found.size(); ++i) found[i] = issuers[groups_.find_set(i)] > 1;
    return found;
  }

 private:
  template <class Visit>
  void for_each_flow(const Visit& visit) const {
    for (const FlowUsers* chip : chips_) {
      for (std::uint32_t id = 0; id < chip->first.size(); ++id)
        visit((*chip->flows)[id], chip->first[id]);
    }
  }

  void claim(std::uint32_t& owner, std::uint32_t processor) {
    if (owner != program::kNone && owner != processor) groups_.union_set(owner, processor);
    owner = processor;
  }

  void claim_ends() {
    const device::Device& device = program_.device();
    std::vector<std::uint32_t> tiles(program_.chips.size() * device.tile_count(), program::kNone);
    std::vector<std::uint32_t> channels(program_.chips.size() * device.dram_channels.size(),
                                        program::kNone);
    for (std::uint32_t i = 0; i < issues_.size(); ++i) claim(tiles[program_.processors[i].tile], i);
    for_each_flow([&](const Flow& flow, std::uint32_t user) {
      claim(tiles[flow.issuer], user);
      for (const device::TileId tile : flow.targets) claim(tiles[tile], user);
      for (const std::uint32_t channel : {flow.source_channel, flow.sink_channel}) {
        if (channel != program::kNone) claim(channels[channel], user);
      }
    });
  }

  void claim_links() {
    const std::size_t tiles = program_.chips.size() * program_.device().tile_count();
    std::vector<std::uint32_t> links(tiles * device::kLinksPerTile, program::kNone);
    for_each_flow([&](const Flow& flow, std::uint32_t user) {
      for (const device::Hop& hop : flow.outbound) claim(links[hop.link], user);
      for (const device::Branch& branch : flow.tree) claim(links[branch.link], user);
      for (const std::vector<device::Hop>& reply : flow.replies) {
        for (const device::Hop& hop : reply) claim(links[hop.link], user);
      }
    });
  }

  std::vector<int> count_issuers_by_group() {
    std::vector<int> issuers(issues_.size());
    for (std::size_t i = 0; i < issues_.size(); ++i)
      issuers[groups_.find_set(i)] += issues_[i] ? 1 : 0;
    return issuers;
  }

  const program::Program& program_;
  std::span<const FlowUsers* const> chips_;
  boost::disjoint_sets_with_storage<> groups_;
  std::vector<bool> issues_;
};

}  // namespace

std::vector<bool> find_contended(const program::Program& program,
                                 std::span<const FlowUsers* const> chips) {
  return Sharing(program, chips).contended();
}

}  // namespace npe::detail::engine
