#include "engine/routers.hpp"

#include <bit>
#include <utility>

namespace npe::detail::engine {
namespace {

// `condition ? chosen : otherwise`, in a form that compilers do not turn into a branch.
LaneId select(bool condition, LaneId chosen, LaneId otherwise) {
  return otherwise ^ ((chosen ^ otherwise) & (0U - static_cast<LaneId>(condition)));
}

// Rings are a power of two long, and start at a multiple of that.
std::uint32_t slot_after(std::uint32_t slot, std::uint32_t steps, std::uint32_t ring_slots) {
  return (slot & ~(ring_slots - 1)) | ((slot + steps) & (ring_slots - 1));
}

}  // namespace

Routers::Routers(SharedState& shared, Terminals& terminals, bool moves_single_flits)
    : shared_(shared),
      queue_(shared.queue),
      terminals_(terminals),
      buffer_flits_(static_cast<std::int32_t>(shared.constants.vc_buffer_flits)),
      most_pooled_flits_(buffer_flits_ - 1),
      pool_flits_(static_cast<std::int32_t>(shared.constants.shared_buffer_flits)),
      plain_pooled_flits_(shared.constants.oldest_first > 0 ? -1
                                                            : pool_flits_ - most_pooled_flits_),
      credit_cycles_(device::whole_cycles(shared.constants.credit_cycles)),
      flit_fraction_(
          device::whole_cycles((1 << kFractionBits) / shared.constants.link_flits_per_cycle)),
      ring_slots_(std::bit_ceil(static_cast<std::uint32_t>(buffer_flits_))),
      is_dynamic_(shared.constants.dynamic_channels > 0),
      is_oldest_first_(shared.constants.oldest_first > 0),
      vcs_per_side_(shared.device.request_choices() + 1),
      links_(shared.link_count() + 1),
      pooled_flits_(shared.link_count()),
      bookings_(moves_single_flits && is_dynamic_ && !is_oldest_first_ ? links_.size() : 0),
      waiting_heads_(shared.link_count()),
      contenders_(is_oldest_first_ ? shared.link_count() : 0),
      lane_of_vc_(std::size_t{shared.link_count()} * 2 * vcs_per_side_, kNoLane),
      paths_{kNoLane} {
  add_lane(0, Role::buffer);  // kNoLane: always empty, so it never moves and always has room.
}

LaneId Routers::add_lane(device::LinkId link, Role role) {
  const auto id = static_cast<LaneId>(lanes_.size());
  const device::Constants& constants = shared_.constants;
  Lane& lane = lanes_.emplace_back();
  lane.link = link;
  lane.room = buffer_flits_;
  lane.latency = static_cast<std::uint32_t>(device::is_niu(link) ? constants.niu_cycles
                                                                 : constants.hop_cycles);
  lane.role = role;
  queues_.push_back({.first_slot = program::kNone, .first_of_group = id});
  return id;
}

std::uint32_t Routers::add_path(const std::vector<device::Hop>& hops, std::uint32_t vc,
                                int group_size) {
  const auto path = static_cast<std::uint32_t>(paths_.size());
  for (const device::Hop& hop : hops) {
    const device::LinkId link = hop.link - shared_.first_link();
    const std::size_t side = (std::size_t{link} * 2) + (hop.past_dateline ? 1 : 0);
    LaneId& lane = lane_of_vc_[(side * vcs_per_side_) + vc];
    if (lane == kNoLane) {
      const Role role = device::port_of(hop.link) == device::Port::out ? Role::exit : Role::buffer;
      lane = static_cast<LaneId>(lanes_.size());
      for (int i = 0; i < group_size; ++i) {
        const LaneId member = add_lane(link, role);
        lanes_[member].group_size = static_cast<std::uint8_t>(group_size);
        queues_[member].first_of_group = lane;
      }
    }
    paths_.push_back(lane);
  }
  return path;
}

std::uint32_t Routers::add_request_path(const std::vector<device::Hop>& hops, std::uint8_t vc) {
  return is_dynamic_ ? add_path(hops, 0, shared_.device.request_choices()) : add_path(hops, vc, 1);
}

std::uint32_t Routers::add_response_path(const std::vector<device::Hop>& hops) {
  return add_path(hops, vcs_per_side_ - 1, shared_.device.response_choices());
}

LaneId Routers::add_entry(std::uint32_t source) {
  const LaneId id = add_lane(shared_.link_count(), Role::entry);
  lanes_[id].terminal = source;
  return id;
}

// Each branch has a lane that holds the units waiting to cross its link. Siblings get consecutive
// ids, so a parent needs only the first and their number.
LaneId Routers::add_tree(const std::vector<device::Branch>& tree, std::uint32_t source) {
  std::vector<std::vector<std::uint32_t>> children(tree.size());
  for (std::uint32_t i = 1; i < tree.size(); ++i) children[tree[i].parent].push_back(i);
  std::vector<LaneId> lane_of(tree.size());
  lane_of[0] = add_lane(tree[0].link - shared_.first_link(), Role::entry);
  lanes_[lane_of[0]].terminal = source;

  std::uint32_t receivers = 0;
  for (std::size_t i = 0; i < tree.size(); ++i) {
    const auto first_child = static_cast<LaneId>(lanes_.size());
    for (const std::uint32_t child : children[i]) {
      lane_of[child] = add_lane(tree[child].link - shared_.first_link(), Role::buffer);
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

bool Routers::turn_round(device::LinkId in, device::LinkId out, int flits, Cycle now) {
  if (std::max(links_[in].free_fraction, links_[out].free_fraction) > now << kFractionBits)
    return false;
  links_[in].free_fraction = links_[out].free_fraction =
      (now << kFractionBits) + (flits * flit_fraction_);
  return true;
}

void Routers::push_behind(LaneId id, const QueuedUnit& queued) {
  std::uint32_t& first = queues_[id].first_slot;
  if (first == program::kNone) {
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

// Returns kNever if all the cycles ahead are taken.
inline Cycle Routers::book(device::LinkId link, std::uint64_t& port, Cycle now) {
  std::uint64_t& taken = bookings_[link].link.from(now);
  const int wait = std::countr_one(taken | port);
  if (wait >= 48) return kNever;
  const std::uint64_t cycle = std::uint64_t{1} << static_cast<unsigned>(wait);
  port |= cycle;
  taken |= cycle - 1;  // The link waits for the flit that it has chosen.
  Link& counters = links_[link];
  // A link below a flit a cycle loses a cycle whenever its fractions add up to one.
  counters.free_fraction += flit_fraction_;
  for (; counters.free_fraction >= (1 << kFractionBits);
       counters.free_fraction -= 1 << kFractionBits)
    taken |= ((taken | (cycle - 1)) + 1) & ~taken;
  const Cycle counted = std::max(now, counters.counted_until);
  counters.counted_until = std::max(counted, now + wait);
  counters.tally += (counters.counted_until - counted) << kUserBits;
  return now + wait;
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

void Routers::begin_wait(device::LinkId link, Cycle now) {
  if (waiting_heads_[link].count++ > 0) return;
  waiting_heads_[link].since = std::max(now, std::exchange(links_[link].counted_until, kNever));
}

void Routers::end_wait(device::LinkId link, Cycle time) {
  WaitingHeads& heads = waiting_heads_[link];
  if (--heads.count > 0) return;
  links_[link].counted_until = std::max(heads.since, time);
  links_[link].tally += (links_[link].counted_until - heads.since) << kUserBits;
}

void Routers::count_waiters(LaneId first, int change) {
  for (LaneId id = first; id < first + lanes_[first].group_size; ++id) lanes_[id].waiters += change;
}

void Routers::wait_for_lane(LaneId id, Cycle now) {
  const LaneId wanted = lanes_[id].wanted;
  LaneQueues& list = queues_[wanted];
  LaneId* place = list.first_waiter == kNoLane || is_oldest_first_
                      ? &list.first_waiter
                      : &queues_[list.last_waiter].next_waiter;
  while (*place != kNoLane &&
         terminals_.birth_of(lanes_[*place].unit) <= terminals_.birth_of(lanes_[id].unit))
    place = &queues_[*place].next_waiter;
  queues_[id].next_waiter = std::exchange(*place, id);
  list.last_waiter = id;
  count_waiters(wanted, 1);
  begin_wait(lanes_[wanted].link, now);
}

void Routers::hand_over(LaneId id, Cycle time) {
  const LaneId first = queues_[id].first_of_group;
  const LaneId waiter = queues_[first].first_waiter;
  queues_[first].first_waiter = queues_[waiter].next_waiter;
  count_waiters(first, -1);
  lanes_[id].holder = waiter;
  lanes_[waiter].next = id;
  lanes_[waiter].movable = 1;
  lanes_[waiter].ready = std::max(lanes_[waiter].ready, time);
  wake(waiter, time);
  end_wait(lanes_[id].link, time);
}

// With dynamic channels each asker takes them in turns, as with iSLIP. Otherwise a packet prefers
// the first.
LaneId Routers::free_lane(LaneId first, LaneId asker) {
  const std::uint32_t size = lanes_[first].group_size;
  std::uint32_t turn = is_dynamic_ ? queues_[asker].next_turn % size : 0;
  for (std::uint32_t tried = 0; tried < size; ++tried) {
    const LaneId id = first + turn;
    turn = turn + 1 == size ? 0 : turn + 1;
    if (lanes_[id].holder != kNoLane) continue;
    if (is_dynamic_) queues_[asker].next_turn = turn;
    return id;
  }
  return kNoLane;
}

void Routers::contend(LaneId id, device::LinkId link, Cycle now) {
  const Cycle free = std::max(now, links_[link].free_fraction >> kFractionBits);
  if (contenders_[link].empty()) {
    queue_.schedule(free, EventKind::arbiter, link);
  } else {
    begin_wait(link, now);
  }
  contenders_[link].push_back(id);
}

void Routers::arbitrate(device::LinkId link, Cycle now) {
  std::vector<LaneId>& contenders = contenders_[link];
  // A packet whose input port is busy with another would leave the link idle.
  const auto oldest = std::ranges::min_element(contenders, {}, [&](LaneId id) {
    const Lane& lane = lanes_[id];
    return std::pair(std::max(now, lane.in_tree ? 0 : links_[lane.link].far_port_free),
                     terminals_.birth_of(lane.unit));
  });
  const LaneId id = *oldest;
  contenders.erase(oldest);
  if (lanes_[id].in_tree) {
    move_in_tree(id, now);
  } else {
    move(id, lanes_[id].next, now);
  }
  if (contenders.empty()) return;
  const Cycle free = links_[link].free_fraction >> kFractionBits;
  end_wait(link, free);
  queue_.schedule(free, EventKind::arbiter, link);
}

// False if the whole unit may go. Otherwise sends what has room, and tries the rest a round trip
// later, when any lane's room may have come back.
bool Routers::waits_for_pool(LaneId id, LaneId next_id, Cycle now) {
  Lane& lane = lanes_[id];
  Lane& next = lanes_[next_id];
  const std::int32_t own_flits = std::max(0, most_pooled_flits_ - next.room);
  const std::int32_t left_by_others = pool_flits_ - pooled_flits_[next.link] + own_flits;
  if (left_by_others >= most_pooled_flits_ || lane.role == Role::entry || next.role == Role::exit)
    return false;
  const std::int32_t flits = 1 + std::max(0, left_by_others) - (buffer_flits_ - next.room);
  const Unit whole = lane.unit;
  if (flits >= whole.flits()) return false;
  next.holder = id;
  lane.next = next_id;
  Cycle start = now;
  if (flits > 0) {
    Cycle& port_free = links_[lane.link].far_port_free;
    start = occupy(links_[next.link], id, flits, std::max(now, port_free), now);
    port_free = start + flits;
    take_from_pool(next, flits);
    return_to_pool(lane, flits);
    push(next_id, {whole.packet(), flits, whole.head(), false}, lane.hop + 1, start + next.latency);
    lane.unit = {whole.packet(), whole.flits() - flits, false, whole.tail()};
    lane.room += flits;
    wake(lane.holder, start + credit_cycles_);
  }
  queue_.schedule(start + next.latency + credit_cycles_, EventKind::lane, id);
  return true;
}

void Routers::forward(LaneId id, Cycle now) {
  Lane& lane = lanes_[id];
  if (lane.in_tree) return forward_in_tree(id, now);
  LaneId next_id = select(lane.next == kNoLane, lane.wanted, lane.next);
  const LaneId holder = lanes_[next_id].holder;
  if (select(holder == id, kNoLane, holder) != kNoLane || (is_dynamic_ && holder == kNoLane)) {
    next_id = free_lane(next_id, id);
    if (next_id == kNoLane) return wait_for_lane(id, now);
  }
  Lane& next = lanes_[next_id];
  const bool is_blocked = next.room <= 0 || (next.role == Role::exit && next.ready > now);
  if (!is_blocked) {
    if (pooled_flits_[next.link] <= plain_pooled_flits_) [[likely]]
      return move(id, next_id, now);
    return forward_with_care(id, next_id, now);
  }
  next.holder = id;
  lane.next = next_id;
  lane.movable = 1;
  if (next.room > 0) wake(id, next.ready);
}

[[gnu::noinline]] void Routers::forward_with_care(LaneId id, LaneId next_id, Cycle now) {
  if (waits_for_pool(id, next_id, now)) return;
  if (!is_oldest_first_) return move(id, next_id, now);
  lanes_[next_id].holder = id;
  lanes_[id].next = next_id;
  contend(id, lanes_[next_id].link, now);
}

[[gnu::always_inline]] inline void Routers::move(LaneId id, LaneId next_id, Cycle now) {
  Lane& lane = lanes_[id];
  Lane& next = lanes_[next_id];
  const Unit unit = lane.unit;
  Cycle start = 0;
  if (bookings_.empty()) {
    Cycle& port_free = links_[lane.link].far_port_free;
    start = occupy(links_[next.link], id, unit.flits(), std::max(now, port_free), now);
    port_free = (start + unit.flits()) * static_cast<int>(lane.role != Role::entry);
  } else {
    std::uint64_t no_port = 0;
    start = book(next.link,
                 lane.role == Role::entry ? no_port : bookings_[lane.link].far_port.from(now), now);
    if (start == kNever) {
      next.holder = id;
      lane.next = next_id;
      return queue_.schedule(now + 1, EventKind::lane, id);
    }
  }
  lane.ready = start + unit.flits();
  lane.next = select(unit.tail(), kNoLane, next_id);
  next.holder = select(unit.tail(), kNoLane, id);
  if (next.role == Role::exit) {
    next.ready = terminals_.receive(next_id, next.link, 0, unit, start, now);
    if (next.ready == kNever) next.room = 0;
  } else {
    take_from_pool(next, unit.flits());
    push(next_id, unit, lane.hop + 1, start + next.latency);
  }
  if (select(unit.tail(), next.waiters, 0) != 0) hand_over(next_id, lane.ready);
  if (lane.role != Role::entry) return_to_pool(lane, unit.flits());
  pop(id, unit, start, now);
}

// A unit crosses a branch only when every branch beyond has room, so the slowest sets the pace.
void Routers::forward_in_tree(LaneId id, Cycle now) {
  Lane& lane = lanes_[id];
  for (LaneId child = lane.next; child < lane.next + queues_[id].children; ++child) {
    if (lanes_[child].room > 0) continue;
    lane.movable = 1;
    return;
  }
  if (is_oldest_first_) return contend(id, lane.link, now);
  move_in_tree(id, now);
}

void Routers::move_in_tree(LaneId id, Cycle now) {
  Lane& lane = lanes_[id];
  const Unit unit = lane.unit;
  const LaneId end = lane.next + queues_[id].children;
  std::uint64_t no_port = 0;
  const Cycle start = bookings_.empty() ? occupy(links_[lane.link], id, unit.flits(), now, now)
                                        : book(lane.link, no_port, now);
  if (start == kNever) return queue_.schedule(now + 1, EventKind::lane, id);
  lane.ready = start + unit.flits();
  for (LaneId child = lane.next; child < end; ++child) push(child, unit, 0, start + lane.latency);
  if (end == lane.next) terminals_.receive(id, lane.link, lane.terminal, unit, start, now);
  pop(id, unit, start, now);
}

}  // namespace npe::detail::engine
