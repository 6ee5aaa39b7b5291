#include "engine/reservations.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace npe::detail::engine {

const std::vector<Reservations::Channel>& Reservations::channels_of(std::uint32_t flow) {
  std::vector<Channel>& channels = trees_[flow];
  if (!channels.empty()) return channels;
  claimed_until_.resize(std::size_t{2} * shared_.link_count());
  for (const device::Branch& branch : shared_.flows[flow].tree) {
    channels.push_back(
        {device::is_niu(branch.link) ? branch.depth : branch.depth - 1,
         (2 * (branch.link - shared_.first_link())) + (branch.past_dateline ? 1 : 0)});
  }
  std::ranges::stable_sort(channels, {}, &Channel::hops);
  // A branch may come round to a link that the way to the rectangle has already claimed.
  std::set<std::uint32_t> seen;
  std::erase_if(channels, [&](Channel one) { return !seen.insert(one.id).second; });
  return channels;
}

Reservations::Answer Reservations::request(std::uint32_t sender_id, std::uint32_t flow_id,
                                           Cycle time) {
  const auto [entry, is_new] = senders_.try_emplace(sender_id);
  Sender& sender = entry->second;
  if (is_new) {
    // Each NIU draws for itself, so neither the kernels' order nor distant traffic changes its
    // luck.
    const Flow& flow = shared_.flows[flow_id];
    std::seed_seq seeds{shared_.seed, ((2 * flow.issuer) + static_cast<device::TileId>(flow.noc)) *
                                          device::kPortsPerRouter};
    sender.random.seed(seeds);
  }
  if (sender.flow == flow_id) {
    return sender.claimed == sender.tree->size() ? Answer{true, 0}
                                                 : claim_at_next_routers(sender, time);
  }
  release(sender, time);
  sender.flow = flow_id;
  sender.tree = &channels_of(flow_id);
  return {false, start_cycles_};
}

Reservations::Answer Reservations::claim_at_next_routers(Sender& sender, Cycle time) {
  const auto rest = std::span(*sender.tree).subspan(sender.claimed);
  const int hops = rest.front().hops;
  const auto wanted =
      std::span(rest.begin(), std::ranges::upper_bound(rest, hops, {}, &Channel::hops));
  const Cycle answer_cycles = (hops * credit_cycles_) + setup_cycles_ - start_cycles_;
  if (std::ranges::any_of(wanted, [&](Channel one) { return claimed_until_[one.id] > time; })) {
    for (const Channel channel : std::span(*sender.tree).first(sender.claimed))
      claimed_until_[channel.id] = time + ((hops - channel.hops) * credit_cycles_);
    sender.claimed = 0;
    sender.flow = program::kNone;
    return {false, answer_cycles + back_off(sender)};
  }
  for (const Channel channel : wanted) claimed_until_[channel.id] = kNever;
  sender.claimed += wanted.size();
  if (wanted.size() < rest.size()) return {false, (rest[wanted.size()].hops - hops) * hop_cycles_};
  sender.refusals = 0;
  return {true, answer_cycles};
}

Cycle Reservations::back_off(Sender& sender) {
  const device::Constants& constants = shared_.constants;
  const double window = std::min(std::ldexp(constants.multicast_backoff_cycles, sender.refusals),
                                 constants.multicast_max_backoff_cycles);
  sender.refusals = std::min(sender.refusals + 1, 30);
  const double chance =
      static_cast<double>(sender.random()) / static_cast<double>(std::minstd_rand::max());
  const Cycle cycles = std::max<Cycle>(1, device::whole_cycles(window * chance));
  backoff_cycles_ += cycles;
  return cycles;
}

void Reservations::release(Sender& sender, Cycle time) {
  for (std::size_t i = 0; i < sender.claimed; ++i) {
    const Channel channel = (*sender.tree)[i];
    claimed_until_[channel.id] = time + (channel.hops * hop_cycles_);
  }
  sender.claimed = 0;
  sender.flow = program::kNone;
}

}  // namespace npe::detail::engine
