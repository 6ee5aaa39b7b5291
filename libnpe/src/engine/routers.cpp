#include "engine/routers.hpp"

#include <bit>

namespace npe::detail {
namespace {

// Four request channels and one pair for responses, on each side of the dateline.
constexpr std::uint32_t kResponseVc = kUnicastVcs;
constexpr std::uint32_t kVcsPerSide = kUnicastVcs + 1;

}  // namespace

Routers::Routers(World& world, Terminals& terminals, int unit_flits)
    : world_(world),
      terminals_(terminals),
      unit_flits_(unit_flits),
      buffer_flits_(static_cast<std::int32_t>(world.constants.vc_buffer_flits)),
      credit_cycles_(whole_cycles(world.constants.credit_cycles)),
      slot_bits_(std::bit_width(static_cast<std::uint32_t>(buffer_flits_ - 1))),
      slot_mask_((1U << slot_bits_) - 1),
      links_(world.link_count()),
      waiting_heads_(world.link_count()),
      lane_of_vc_(std::size_t{world.link_count()} * 2 * kVcsPerSide, kNone) {}

LaneId Routers::add_lane(LinkId link, Role role) {
  const auto id = static_cast<LaneId>(lanes_.size());
  const Constants& constants = world_.constants;
  Lane& lane = lanes_.emplace_back();
  lane.link = link;
  lane.room = buffer_flits_;
  lane.latency = static_cast<std::uint32_t>(is_niu(link) ? constants.niu_cycles : constants.hop_cycles);
  lane.queue = id;
  lane.role = role;
  units_.resize(lanes_.size() << slot_bits_);
  return id;
}

std::uint32_t Routers::add_path(const std::vector<Hop>& hops, std::uint32_t vc,
                                bool either_of_pair) {
  const auto path = static_cast<std::uint32_t>(hops_.size());
  for (const Hop& hop : hops) {
    const std::size_t side = (std::size_t{hop.link} * 2) + (hop.past_dateline ? 1 : 0);
    LaneId& lane = lane_of_vc_[(side * kVcsPerSide) + vc];
    if (lane == kNone) {
      const Role role = port_of(hop.link) == Port::out ? Role::exit : Role::buffer;
      lane = add_lane(hop.link, role);
      if (either_of_pair) lanes_[add_lane(hop.link, role)].queue = lane;
    }
    hops_.push_back({lane, either_of_pair});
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
  const LaneId id = add_lane(0, Role::entry);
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
    lane.next = children[i].empty() ? kNone : first_child;
    lane.children = static_cast<std::uint8_t>(children[i].size());
    if (lane.children == 0) lane.terminal = receivers++;
  }
  return lane_of[0];
}

void Routers::set_path(std::uint32_t packet, std::uint32_t path) {
  if (packet >= next_hop_.size()) next_hop_.resize(packet + 1);
  next_hop_[packet] = path;
}

void Routers::reopen(LaneId exit, Cycle time) {
  Lane& lane = lanes_[exit];
  lane.room = buffer_flits_;
  lane.ready = time;
  if (lane.holder != kNone) wake(lane.holder, time);
}

inline void Routers::wake(LaneId id, Cycle earliest) {
  Lane& lane = lanes_[id];
  if (lane.pending || lane.count == 0) return;
  const Unit& unit = slot(id, lane.front);
  if (lane.next != kNone && lanes_[lane.next].room < unit.room) return;
  lane.pending = true;
  world_.queue.schedule(std::max({earliest, lane.ready, unit.arrival}), EventKind::lane, id);
}

inline void Routers::count_contention(Link& link, Cycle from, Cycle until) {
  from = std::max(std::min(from, link.waiting_since), link.counted_until);
  link.counted_until = std::max(from, until);
  link.contended_cycles += link.counted_until - from;
}

inline Cycle Routers::occupy(LinkId id, int flits, Cycle now) {
  Link& link = links_[id];
  const Cycle start = std::max(now, link.free);
  link.free = start + flits;
  count_contention(link, now, start);
  return start;
}

inline void Routers::pop(LaneId id, const Unit& unit, Cycle start, Cycle now) {
  Lane& lane = lanes_[id];
  --lane.count;
  lane.front = lane.count == 0 ? 0 : lane.front + 1;
  lane.room += unit.room;
  if (lane.role == Role::entry) {
    terminals_.sent(lane.terminal, unit, start, now);
    return;
  }
  if (lane.holder != kNone) wake(lane.holder, start + credit_cycles_);
  wake(id, now);
}

bool Routers::claim(LaneId id, std::uint32_t packet, Cycle now) {
  const PathHop hop = hops_[next_hop_[packet]++];
  LaneId chosen = hop.lane;
  if (hop.either_of_pair) {
    const auto appeal = [&](LaneId lane) {
      return lanes_[lane].holder == kNone ? lanes_[lane].room : -1;
    };
    if (appeal(hop.lane + 1) > appeal(hop.lane)) ++chosen;
  }
  if (lanes_[chosen].holder == kNone) {
    lanes_[chosen].holder = id;
    lanes_[id].next = chosen;
    return true;
  }
  Lane& wanted = lanes_[hop.lane];
  lanes_[id].next_waiter = kNone;
  (wanted.first_waiter == kNone ? wanted.first_waiter : lanes_[wanted.last_waiter].next_waiter) = id;
  wanted.last_waiter = id;
  if (waiting_heads_[wanted.link]++ == 0) links_[wanted.link].waiting_since = now;
  return false;
}

void Routers::release(LaneId id, Cycle time) {
  Lane& lane = lanes_[id];
  Lane& queue = lanes_[lane.queue];
  lane.holder = queue.first_waiter;
  if (lane.holder == kNone) return;

  Lane& waiter = lanes_[lane.holder];
  queue.first_waiter = waiter.next_waiter;
  waiter.next = id;
  waiter.pending = false;
  waiter.ready = std::max(waiter.ready, time);
  Link& link = links_[lane.link];
  count_contention(link, time, time);
  if (--waiting_heads_[lane.link] == 0) link.waiting_since = kNever;
  wake(lane.holder, time);
}

void Routers::forward(LaneId id, Cycle now) {
  Lane& lane = lanes_[id];
  if (lane.in_tree) return forward_in_tree(id, now);
  Unit unit = slot(id, lane.front);
  if (lane.next == kNone && !claim(id, unit.packet, now)) return;

  const LaneId next_id = lane.next;
  Lane& next = lanes_[next_id];
  lane.pending = false;
  if (next.room < unit.room) return;
  if (next.role == Role::exit && next.ready > now) return wake(id, next.ready);

  const Cycle start = occupy(next.link, unit.flits, now);
  lane.ready = start + unit.flits;
  if (next.role == Role::exit) {
    next.ready = terminals_.receive(next_id, 0, unit, start, now);
    if (next.ready == kNever) next.room = 0;
  } else {
    unit.arrival = start + next.latency;
    push(next_id, unit);
    wake(next_id, now);
  }
  if (unit.tail) {
    lane.next = kNone;
    release(next_id, lane.ready);
  }
  pop(id, unit, start, now);
}

// A unit crosses a branch only when every branch beyond has room, so the slowest sets the pace.
void Routers::forward_in_tree(LaneId id, Cycle now) {
  Lane& lane = lanes_[id];
  Unit unit = slot(id, lane.front);
  const LaneId end = lane.next + lane.children;
  lane.pending = false;
  for (LaneId child = lane.next; child < end; ++child) {
    if (lanes_[child].room < unit.room) return;
  }
  const Cycle start = occupy(lane.link, unit.flits, now);
  lane.ready = start + unit.flits;
  unit.arrival = start + lane.latency;
  for (LaneId child = lane.next; child < end; ++child) {
    push(child, unit);
    wake(child, now);
  }
  if (lane.children == 0) terminals_.receive(id, lane.terminal, unit, start, now);
  pop(id, unit, start, now);
}

}  // namespace npe::detail
