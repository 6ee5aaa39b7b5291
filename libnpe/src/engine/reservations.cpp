#include "engine/reservations.hpp"

#include <algorithm>
#include <cmath>

namespace npe::detail::engine {

Reservations::Answer Reservations::request(std::uint32_t sender_id, std::uint32_t flow_id,
                                           Cycle time) {
  const Flow& flow = shared_.flows[flow_id];
  const auto [entry, is_new] = senders_.try_emplace(sender_id);
  Sender& sender = entry->second;
  if (is_new) {
    // Each NIU draws for itself, so neither the kernels' order nor distant traffic changes its
    // luck.
    std::seed_seq seeds{shared_.seed, ((2 * flow.issuer) + static_cast<device::TileId>(flow.noc)) *
                                          device::kPortsPerRouter};
    sender.random.seed(seeds);
  }
  if (sender.held_flow == flow_id) return {true, 0};
  release(sender_id, time);
  claims_.resize(shared_.link_count());

  int nearest_conflict = INT32_MAX;
  for (const device::Branch& branch : flow.tree) {
    const Claim& claim = claims_[branch.link - shared_.first_link()];
    if (claim.sender != sender_id && claim.until > time)
      nearest_conflict = std::min(nearest_conflict, branch.depth);
  }
  if (nearest_conflict == INT32_MAX) {
    for (const device::Branch& branch : flow.tree)
      claims_[branch.link - shared_.first_link()] = {sender_id, kNever};
    sender.held_flow = flow_id;
    sender.refusals = 0;
    return {true, flow.reservation_cycles};
  }

  const device::Constants& constants = shared_.constants;
  const double refusal_cycles = nearest_conflict * (constants.hop_cycles + constants.credit_cycles);
  const double window = std::min(std::ldexp(constants.multicast_backoff_cycles, sender.refusals),
                                 constants.multicast_max_backoff_cycles);
  sender.refusals = std::min(sender.refusals + 1, 30);
  const double chance =
      static_cast<double>(sender.random()) / static_cast<double>(std::minstd_rand::max());
  return {false, 1 + device::whole_cycles(refusal_cycles + (window * chance))};
}

void Reservations::release(std::uint32_t sender_id, Cycle time) {
  Sender& sender = senders_[sender_id];
  if (sender.held_flow == program::kNone) return;
  const Cycle hop_cycles =
      device::whole_cycles(shared_.constants.hop_cycles + shared_.constants.credit_cycles);
  for (const device::Branch& branch : shared_.flows[sender.held_flow].tree) {
    claims_[branch.link - shared_.first_link()].until = time + (branch.depth * hop_cycles);
  }
  sender.held_flow = program::kNone;
}

}  // namespace npe::detail::engine
