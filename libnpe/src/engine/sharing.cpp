#include "engine/sharing.hpp"

#include <algorithm>

namespace npe::detail {

void Sharing::claim(std::uint32_t& owner, std::uint32_t processor) {
  if (owner != kNone && owner != processor) groups_.union_set(owner, processor);
  owner = processor;
}

void Sharing::note_use(std::uint32_t flow, std::uint32_t processor) {
  if (flow >= user_of_flow_.size()) user_of_flow_.resize(flow + 1, kNone);
  claim(user_of_flow_[flow], processor);
  issues_[processor] = true;
}

void Sharing::claim_ends() {
  std::vector<std::uint32_t> tiles(shared_.link_count() / kLinksPerTile, kNone);
  std::vector<std::uint32_t> channels(shared_.channel_count(), kNone);
  for (std::uint32_t i = 0; i < issues_.size(); ++i)
    claim(tiles[shared_.program.processors[i].tile], i);
  for (std::uint32_t id = 0; id < user_of_flow_.size(); ++id) {
    const Flow& flow = shared_.flows[id];
    claim(tiles[flow.issuer], user_of_flow_[id]);
    for (const TileId tile : flow.targets) claim(tiles[tile], user_of_flow_[id]);
    for (const std::uint32_t channel : {flow.source_channel, flow.sink_channel}) {
      if (channel != kNone) claim(channels[channel], user_of_flow_[id]);
    }
  }
}

void Sharing::claim_links() {
  std::vector<std::uint32_t> links(shared_.link_count(), kNone);
  for (std::uint32_t id = 0; id < user_of_flow_.size(); ++id) {
    const Flow& flow = shared_.flows[id];
    for (const Hop& hop : flow.outbound) claim(links[hop.link], user_of_flow_[id]);
    for (const Branch& branch : flow.tree) claim(links[branch.link], user_of_flow_[id]);
    for (const std::vector<Hop>& reply : flow.replies) {
      for (const Hop& hop : reply) claim(links[hop.link], user_of_flow_[id]);
    }
  }
}

std::vector<int> Sharing::count_issuers_by_group() {
  std::vector<int> issuers(issues_.size());
  for (std::size_t i = 0; i < issues_.size(); ++i)
    issuers[groups_.find_set(i)] += issues_[i] ? 1 : 0;
  return issuers;
}

std::vector<bool> Sharing::find_contended() {
  claim_ends();
  // Links are many, and matter only to a group that is uncontended so far.
  if (std::ranges::count(count_issuers_by_group(), 1) > 0) claim_links();
  const std::vector<int> issuers = count_issuers_by_group();
  std::vector<bool> contended(issues_.size());
  for (std::size_t i = 0; i < contended.size(); ++i)
    contended[i] = issuers[groups_.find_set(i)] > 1;
  return contended;
}

}  // namespace npe::detail
