#include "engine/reservations.hpp"

#include <algorithm>
#include <cmath>

namespace npe::detail {

Reservations::Answer Reservations::request(std::uint32_t sender_id, std::uint32_t flow_id) {
  Sender& sender = senders_[sender_id];
  if (sender.held_flow == flow_id) return {true, 0};
  release(sender_id);
  reserved_.resize(world_.link_count());

  const Flow& flow = world_.flows[flow_id];
  int nearest_conflict = INT32_MAX;
  for (const Branch& branch : flow.tree) {
    if (reserved_[branch.link]) nearest_conflict = std::min(nearest_conflict, branch.depth);
  }
  if (nearest_conflict == INT32_MAX) {
    for (const Branch& branch : flow.tree) reserved_[branch.link] = true;
    sender = {flow_id, 0};
    return {true, flow.reservation_cycles};
  }

  const Constants& constants = world_.constants;
  const double refusal_cycles = nearest_conflict * (constants.hop_cycles + constants.credit_cycles);
  const double window = std::min(std::ldexp(constants.multicast_backoff_cycles, sender.refusals),
                                 constants.multicast_max_backoff_cycles);
  sender.refusals = std::min(sender.refusals + 1, 30);
  const double chance = static_cast<double>(random_()) / static_cast<double>(std::minstd_rand::max());
  return {false, 1 + whole_cycles(refusal_cycles + (window * chance))};
}

void Reservations::release(std::uint32_t sender_id) {
  Sender& sender = senders_[sender_id];
  if (sender.held_flow == kNone) return;
  for (const Branch& branch : world_.flows[sender.held_flow].tree) reserved_[branch.link] = false;
  sender.held_flow = kNone;
}

}  // namespace npe::detail
