#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "engine/world.hpp"

// Wormhole switching with credits.
//
// A *lane* is one virtual channel of one link, with the buffer at the link's far end. A packet
// holds a lane from its head to its tail, and moves as *units* of one or more flits. A unit goes on
// when it has arrived, the unit before it has left, and the next lane has room. It then takes the
// link's next free cycles. Since a lane offers one unit at a time, that is round-robin between
// virtual channels. Each move is one event, and nothing is polled.

namespace npe::detail {

using LaneId = std::uint32_t;

struct Unit {
  Cycle arrival = 0;
  std::uint32_t packet = 0;
  std::uint8_t flits = 0;
  std::uint8_t room = 0;  ///< The buffer space that it takes.
  bool head = false;
  bool tail = false;
};

/// The two ends of every path.
class Terminals {
 public:
  Terminals() = default;
  Terminals(const Terminals&) = delete;
  Terminals& operator=(const Terminals&) = delete;
  virtual ~Terminals() = default;

  /// A unit that `source` offered enters the network at `start`.
  virtual void sent(std::uint32_t source, const Unit& unit, Cycle start, Cycle now) = 0;
  /// A unit takes the last link at `start`. Returns when `exit` may take the next one, or kNever
  /// to close it until reopen(). `receiver` numbers a multicast's targets.
  virtual Cycle receive(LaneId exit, std::uint32_t receiver, const Unit& unit, Cycle start,
                        Cycle now) = 0;
};

class Routers {
 public:
  Routers(World& world, Terminals& terminals, int unit_flits);

  /// A path on a fixed request channel, or on whichever response channel is free at each hop.
  std::uint32_t add_request_path(const std::vector<Hop>& hops, std::uint8_t vc);
  std::uint32_t add_response_path(const std::vector<Hop>& hops);
  /// A lane for `source` to offer its units to.
  LaneId add_entry(std::uint32_t source);
  /// The entry of a tree with lanes of its own. Path reservation keeps trees apart.
  LaneId add_tree(const std::vector<Branch>& tree, std::uint32_t source);

  void set_path(std::uint32_t packet, std::uint32_t path);
  /// An entry takes one unit at a time.
  void offer(LaneId entry, const Unit& unit, Cycle now) {
    push(entry, unit);
    wake(entry, now);
  }
  void reopen(LaneId exit, Cycle time);

  /// Handles an EventKind::lane.
  void forward(LaneId id, Cycle now);

  Cycle contended_cycles(LinkId link) const { return links_[link].contended_cycles; }

 private:
  enum class Role : std::uint8_t { buffer, entry, exit };

  struct alignas(64) Lane {
    Cycle ready = 0;        // For the next unit to leave, or at an exit to come in.
    LaneId next = kNone;    // The lane that the front packet holds; in a tree, the first child.
    LaneId holder = kNone;  // The lane whose packet holds this one.
    LinkId link = 0;        // Into this lane; in a tree, out of it.
    std::int32_t room = 0;
    std::uint32_t latency = 0;
    std::uint16_t front = 0;
    std::uint16_t count = 0;
    std::uint32_t terminal = 0;  // An entry's source, or a tree leaf's receiver.
    // Heads that wait for this lane, or for either of a response pair, in order of arrival.
    LaneId first_waiter = kNone;
    LaneId last_waiter = kNone;
    LaneId next_waiter = kNone;
    LaneId queue = 0;  // The lane that keeps that list.
    std::uint8_t children = 0;
    std::uint8_t turn_flits = 0;
    Role role = Role::buffer;
    bool in_tree = false;
    bool pending = false;  // It has an event, or is in a list of waiters.
  };

  struct Link {
    Cycle free = 0;
    Cycle waiting_since = kNever;  // Of the heads that wait for one of its lanes.
    Cycle counted_until = 0;
    Cycle contended_cycles = 0;
  };

  struct PathHop {
    LaneId lane = 0;
    bool either_of_pair = false;
  };

  LaneId add_lane(LinkId link, Role role);
  std::uint32_t add_path(const std::vector<Hop>& hops, std::uint32_t vc, bool either_of_pair);

  Unit& slot(LaneId id, std::uint32_t position) {
    return units_[(std::size_t{id} << slot_bits_) + (position & slot_mask_)];
  }
  void push(LaneId id, const Unit& unit) {
    Lane& lane = lanes_[id];
    slot(id, lane.front + lane.count++) = unit;
    lane.room -= unit.room;
  }
  void pop(LaneId id, const Unit& unit, Cycle start, Cycle now);
  void wake(LaneId id, Cycle earliest);
  Cycle occupy(LinkId link, int flits, Cycle now);
  void count_contention(Link& link, Cycle from, Cycle until);
  bool claim(LaneId id, std::uint32_t packet, Cycle now);
  void release(LaneId id, Cycle time);
  void forward_in_tree(LaneId id, Cycle now);

  World& world_;
  Terminals& terminals_;
  int unit_flits_;
  std::int32_t buffer_flits_;
  Cycle credit_cycles_;
  std::uint32_t slot_bits_;
  std::uint32_t slot_mask_;
  std::vector<Lane> lanes_;
  std::vector<Unit> units_;  // A ring for each lane.
  std::vector<Link> links_;
  std::vector<std::uint32_t> waiting_heads_;  // By link.
  std::vector<LaneId> lane_of_vc_;            // By link and channel; made on first use.
  std::vector<PathHop> hops_;
  std::vector<std::uint32_t> next_hop_;  // Of each packet's head.
};

}  // namespace npe::detail
