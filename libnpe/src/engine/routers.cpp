#include "engine/routers.hpp"

#include <bit>
#include <utility>

namespace npe::detail {
namespace {

// Four request channels and one pair for responses, on each side of the dateline.
constexpr std::uint32_t kResponseVc = kUnicastVcs;
constexpr std::uint32_t kVcsPerSide = kUnicastVcs + 1;

// `condition ? chosen : otherwise`, in a form that compilers do not turn into a branch.
LaneId select(bool condition, LaneId chosen, LaneId otherwise) {
  return otherwise ^ ((chosen ^ otherwise) & (0U - static_cast<LaneId>(condition)));
}

// Rings are a power of two long, and start at a multiple of that.
std::uint32_t slot_after(std::uint32_t slot, std::uint32_t steps, std::uint32_t ring_slots) {
  return (slot & ~(ring_slots - 1)) | ((slot + steps) & (ring_slots - 1));
}

}  // namespace

Routers::Routers(SharedState& shared, Terminals& terminals)
    : shared_(shared),
      queue_(shared.queue),
      terminals_(terminals),
      buffer_flits_(static_cast<std::int32_t>(shared.constants.vc_buffer_flits)),
      credit_cycles_(whole_cycles(shared.constants.credit_cycles)),
      flit_fraction_(whole_cycles((1 << kFractionBits) / shared.constants.link_flits_per_cycle)),
      ring_slots_(std::bit_ceil(static_cast<std::uint32_t>(buffer_flits_))),
      links_(shared.link_count() + 1),
      waiting_heads_(shared.link_count()),
      lane_of_vc_(std::size_t{shared.link_count()} * 2 * kVcsPerSide, kNoLane),
      paths_{kNoLane} {
  add_lane(0, Role::buffer);  // kNoLane: always empty, so it never moves and always has room.
}

LaneId Routers::add_lane(LinkId link, Role role) {
  const auto id = static_cast<LaneId>(lanes_.size());
  const Constants& constants = shared_.constants;
  Lane& lane = lanes_.emplace_back();
  lane.link = link;
  lane.room = buffer_flits_;
  lane.latency =
      static_cast<std::uint32_t>(is_niu(link) ? constants.niu_cycles : constants.hop_cycles);
  lane.role = role;
  queues_.push_back({.first_slot = kNone, .first_of_pair = id, .last_of_pair = id});
  return id;
}

std::uint32_t Routers::add_path(const std::vector<Hop>& hops, std::uint32_t vc,
                                bool either_of_pair) {
  const auto path = static_cast<std::uint32_t>(paths_.size());
  for (const Hop& hop : hops) {
    const std::size_t side = (std::size_t{hop.link} * 2) + (hop.past_dateline ? 1 : 0);
    LaneId& lane = lane_of_vc_[(side * kVcsPerSide) + vc];
    if (lane == kNoLane) {
      const Role role = port_of(hop.link) == Port::out ? Role::exit : Role::buffer;
      lane = add_lane(hop.link, role);
      if (either_of_pair) {
        const LaneId second = add_lane(hop.link, role);
        queues_[second].first_of_pair = lane;
        queues_[lane].last_of_pair = second;
      }
    }
    paths_.push_back(lane);
  }
  return path;
}

std::uint32_t Routers::add_request_path(const std::vector<Hop>& hops, std::uint8_t vc) {
  return add_path(hops, vc, false);
}

std::uint32_t Routers::add_response_path(const std::vector<Hop>& hops) {
  return add_path(hops, kResponseVc, true);
}

LaneId Routers::add_entry(std::uint32_t source) {
  const LaneId id = add_lane(shared_.link_count(), Role::entry);
  lanes_[id].terminal = source;
  return id;
}

// Each branch has a lane that holds the units waiting to cross its link. Siblings get consecutive
// ids, so a parent needs only the first and their number.
LaneId Routers::add_tree(const std::vector<Branch>& tree, std::uint32_t source) {
  std::vector<std::vector<std::uint32_t>> children(tree.size());
  for (std::uint32_t i = 1; i < tree.size(); ++i) children[tree[i].parent].push_back(i);
  std::vector<LaneId> lane_of(tree.size());
  lane_of[0] = add_lane(tree[0].link, Role::entry);
  lanes_[lane_of[0]].terminal = source;

  std::uint32_t receivers = 0;
  for (std::size_t i = 0; i < tree.size(); ++i) {
    const auto first_child = static_cast<LaneId>(lanes_.size());
    for (const std::uint32_t child : children[i]) {
      lane_of[child] = add_lane(tree[child].link, Role::buffer);
      lanes_.back().holder = lane_of[i];
    }
    Lane& lane = lanes_[lane_of[i]];
    lane.in_tree = true;
    lane.next = children[i].empty() ? kNoLane : first_child;
    queues_[lane_of[i]].children = static_cast<std::uint32_t>(children[i].size());
    if (children[i].empty()) lane.terminal = receivers++;
  }
  return lane_of[0];
}

void Routers::reopen(LaneId exit, Cycle time) {
  Lane& lane = lanes_[exit];
  lane.room = buffer_flits_;
  lane.ready = time;
  wake(lane.holder, time);
}

void Routers::push_behind(LaneId id, const QueuedUnit& queued) {
  std::uint32_t& first = queues_[id].first_slot;
  if (first == kNone) {
    first = static_cast<std::uint32_t>(backlog_.size());
    backlog_.resize(backlog_.size() + ring_slots_);
  }
  backlog_[slot_after(first, lanes_[id].count - 2, ring_slots_)] = queued;
}

inline Cycle Routers::occupy(Link& link, LaneId user, int flits, Cycle earliest, Cycle now) const {
  // Waiting out the fraction of a cycle that the lane's own unit took longer is no contention.
  constexpr Cycle kUserMask = (Cycle{1} << kUserBits) - 1;
  const Cycle user_change = (link.tally ^ user) & kUserMask;
  const Cycle allowance = user_change == 0 ? 1 : 0;
  const Cycle counted = std::max(now, link.counted_until);
  link.counted_until = std::max(counted, (link.free_fraction >> kFractionBits) - allowance);
  link.tally = (link.tally ^ user_change) + ((link.counted_until - counted) << kUserBits);
  const Cycle start = std::max(earliest << kFractionBits, link.free_fraction);
  link.free_fraction = start + (flits * flit_fraction_);
  return start >> kFractionBits;
}

[[gnu::always_inline]] inline void Routers::pop(LaneId id, Unit unit, Cycle start, Cycle now) {
  Lane& lane = lanes_[id];
  lane.room += unit.flits();
  --lane.count;
  if (lane.role == Role::entry) return terminals_.sent(lane.terminal, unit, start, now);
  wake(lane.holder, start + credit_cycles_);
  if (lane.count == 0) return;
  std::uint32_t& first = queues_[id].first_slot;
  const QueuedUnit& queued = backlog_[first];
  first = slot_after(first, 1, ring_slots_);
  set_front(lane, queued.unit, queued.hop, queued.arrival);
  wake(id, now);
}

void Routers::wait_for_lane(LaneId id, Cycle now) {
  const LaneId wanted = lanes_[id].wanted;
  LaneQueues& list = queues_[wanted];
  queues_[id].next_waiter = kNoLane;
  (list.first_waiter == kNoLane ? list.first_waiter : queues_[list.last_waiter].next_waiter) = id;
  list.last_waiter = id;
  lanes_[list.last_of_pair].waiters = ++lanes_[wanted].waiters;

  const LinkId link = lanes_[wanted].link;
  if (waiting_heads_[link].count++ == 0) {
    waiting_heads_[link].since = std::max(now, std::exchange(links_[link].counted_until, kNever));
  }
}

void Routers::hand_over(LaneId id, Cycle time) {
  const LaneId first = queues_[id].first_of_pair;
  LaneQueues& list = queues_[first];
  const LaneId waiter = list.first_waiter;
  list.first_waiter = queues_[waiter].next_waiter;
  lanes_[list.last_of_pair].waiters = --lanes_[first].waiters;
  lanes_[id].holder = waiter;
  lanes_[waiter].next = id;
  lanes_[waiter].movable = 1;
  lanes_[waiter].ready = std::max(lanes_[waiter].ready, time);
  wake(waiter, time);

  WaitingHeads& heads = waiting_heads_[lanes_[id].link];
  if (--heads.count > 0) return;
  Link& link = links_[lanes_[id].link];
  link.counted_until = std::max(heads.since, time);
  link.tally += (link.counted_until - heads.since) << kUserBits;
}

void Routers::forward(LaneId id, Cycle now) {
  Lane& lane = lanes_[id];
  if (lane.in_tree) return forward_in_tree(id, now);
  const Unit unit = lane.unit;
  const auto other_holder = [&](LaneId of) {
    return select(lanes_[of].holder == id, kNoLane, lanes_[of].holder);
  };
  LaneId next_id = select(lane.next == kNoLane, lane.wanted, lane.next);
  if (other_holder(next_id) != kNoLane) {
    ++next_id;  // A reply may take the other lane of the pair.
    if (!unit.reply() || lanes_[next_id].holder != kNoLane) return wait_for_lane(id, now);
  }
  Lane& next = lanes_[next_id];
  const bool leaves = next.role == Role::exit;
  if (next.room <= 0 || (leaves && next.ready > now)) {
    next.holder = id;
    lane.next = next_id;
    lane.movable = 1;
    if (next.room > 0) wake(id, next.ready);
    return;
  }

  Cycle& port_free = links_[lane.link].far_port_free;
  const Cycle start = occupy(links_[next.link], id, unit.flits(), std::max(now, port_free), now);
  lane.ready = start + unit.flits();
  port_free = lane.ready * static_cast<int>(lane.role != Role::entry);
  lane.next = select(unit.tail(), kNoLane, next_id);
  next.holder = select(unit.tail(), kNoLane, id);
  if (leaves) {
    next.ready = terminals_.receive(next_id, next.link, 0, unit, start, now);
    if (next.ready == kNever) next.room = 0;
  } else {
    push(next_id, unit, lane.hop + 1, start + next.latency);
  }
  if (select(unit.tail(), next.waiters, 0) != 0) hand_over(next_id, lane.ready);
  pop(id, unit, start, now);
}

// A unit crosses a branch only when every branch beyond has room, so the slowest sets the pace.
void Routers::forward_in_tree(LaneId id, Cycle now) {
  Lane& lane = lanes_[id];
  const Unit unit = lane.unit;
  const LaneId end = lane.next + queues_[id].children;
  for (LaneId child = lane.next; child < end; ++child) {
    if (lanes_[child].room > 0) continue;
    lane.movable = 1;
    return;
  }
  const Cycle start = occupy(links_[lane.link], id, unit.flits(), now, now);
  lane.ready = start + unit.flits();
  for (LaneId child = lane.next; child < end; ++child) push(child, unit, 0, start + lane.latency);
  if (end == lane.next) terminals_.receive(id, lane.link, lane.terminal, unit, start, now);
  pop(id, unit, start, now);
}

}  // namespace npe::detail
