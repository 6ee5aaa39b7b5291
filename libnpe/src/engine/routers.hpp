#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "engine/shared_state.hpp"

// Wormhole switching with credits, on one chip. Links are numbered from that chip's first.
//
// A *lane* is one virtual channel of one link, with the buffer at the link's far end. A packet
// holds a lane from its head to its tail, and moves as *units* of one or more flits. A unit goes on
// when it has arrived, the unit before it has left, and the next lane has room for its first flit.
// It then takes the next cycles in which both the link and the router's input port are free. Since
// a lane offers one unit at a time, that is round-robin between virtual channels. Each move is one
// event, and nothing is polled. With `oldest_first`, a unit instead waits for the link's arbiter.
//
// Serving in the order of the requests leaves a port idle while its next unit waits for a link. A
// router with dynamic channels has an allocator that fills such gaps, so there a single flit takes
// the first cycle that neither its port nor its link has booked.
//
// The lanes of a link also share their buffers: each owns one flit's room, and takes the rest from
// a pool. Where stalled lanes have taken most of that, another lane sends only the flits that find
// room, and learns of more after a round trip. So a unit may go on in pieces.
//
// A packet that may choose among channels has a *group* of consecutive lanes at each hop.
//
// Moving units is most of the library's running time, and whether a neighbouring lane can move is
// as good as random. So forward() and wake() compute with conditions rather than branch on them,
// and lane 0 is a harmless stand-in for "no lane".

namespace npe::detail::engine {

using LaneId = std::uint32_t;

/// Some flits of a packet, in eight bytes that travel in a register.
class Unit {
 public:
  Unit() = default;
  Unit(std::uint32_t packet, int flits, bool head, bool tail)
      : bits_((std::uint64_t{packet} << 32U) | static_cast<std::uint32_t>(flits) |
              (head ? kHead : 0) | (tail ? kTail : 0)) {}

  std::uint32_t packet() const { return static_cast<std::uint32_t>(bits_ >> 32U); }
  int flits() const { return static_cast<std::uint8_t>(bits_); }
  int data_flits() const { return flits() - static_cast<int>(head()); }
  bool head() const { return (bits_ & kHead) != 0; }
  bool tail() const { return (bits_ & kTail) != 0; }

 private:
  static constexpr std::uint32_t kHead = 1U << 8U;
  static constexpr std::uint32_t kTail = 1U << 9U;
  std::uint64_t bits_ = 0;
};

/// The two ends of every path.
class Terminals {
 public:
  Terminals() = default;
  Terminals(const Terminals&) = delete;
  Terminals& operator=(const Terminals&) = delete;
  virtual ~Terminals() = default;

  /// A unit that `source` offered enters the network at `start`.
  virtual void sent(std::uint32_t source, Unit unit, Cycle start, Cycle now) = 0;
  /// A unit takes the last link at `start`. Returns when `exit` may take the next one, or kNever
  /// to close it until reopen(). `receiver` numbers a multicast's targets.
  virtual Cycle receive(LaneId exit, device::LinkId link, std::uint32_t receiver, Unit unit,
                        Cycle start, Cycle now) = 0;
  /// When its transfer was issued.
  virtual Cycle birth_of(Unit unit) const = 0;
};

class Routers {
 public:
  Routers(SharedState& shared, Terminals& terminals, bool moves_single_flits);

  /// A path on the request channel `vc`, unless those are dynamic; or on whichever response channel
  /// is free at each hop.
  std::uint32_t add_request_path(const std::vector<device::Hop>& hops, std::uint8_t vc);
  std::uint32_t add_response_path(const std::vector<device::Hop>& hops);
  /// A lane for `source` to offer its units to.
  LaneId add_entry(std::uint32_t source);
  /// The entry of a tree with lanes of its own. Path reservation keeps trees apart.
  LaneId add_tree(const std::vector<device::Branch>& tree, std::uint32_t source);

  /// An entry takes one unit at a time. A tree's entry needs no `path`.
  void offer(LaneId entry, Unit unit, std::uint32_t path, Cycle arrival) {
    push(entry, unit, path, arrival);
  }
  void reopen(LaneId exit, Cycle time);
  /// Takes flits into a router and out again without moving them, if both its ports are free.
  bool turn_round(device::LinkId in, device::LinkId out, int flits, Cycle now);

  /// Handles an EventKind::lane.
  void forward(LaneId id, Cycle now);
  /// Handles an EventKind::arbiter.
  void arbitrate(device::LinkId link, Cycle now);

  Cycle contended_cycles(device::LinkId link) const { return links_[link].tally >> kUserBits; }

 private:
  static constexpr LaneId kNoLane = 0;
  // A link's clock has fractions of a cycle, since it carries a little under one flit in each.
  static constexpr int kFractionBits = 12;
  static constexpr int kUserBits = 16;  // Of a lane's id: enough to tell a link's few users apart.

  enum class Role : std::uint8_t { buffer, entry, exit };

  // One cache line, which holds the front unit too: in the fast model there is seldom another.
  struct alignas(64) Lane {
    Cycle ready = 0;  // For the front unit to leave, or at an exit for the next to come in.
    Unit unit;
    std::uint32_t hop = 0;    // The front unit's next place in paths_,
    LaneId wanted = kNoLane;  // and the lane that stands there.
    LaneId next = kNoLane;    // The lane that the front packet holds; in a tree, the first child.
    LaneId holder = kNoLane;  // The lane whose packet holds this one.
    device::LinkId link = 0;  // Into this lane; in a tree, out of it.
    std::int32_t room = 0;
    std::uint32_t count = 0;
    std::uint32_t movable = 0;  // 1 if it has a unit but no event, and is in no list of waiters.
    std::uint32_t waiters = 0;  // For this lane, or for any of its group.
    std::uint32_t latency = 0;
    std::uint32_t terminal = 0;  // An entry's source, or a tree leaf's receiver.
    Role role = Role::buffer;
    bool in_tree = false;
    std::uint8_t group_size = 1;
  };

  // The seldom used rest of a lane.
  struct LaneQueues {
    std::uint32_t first_slot = 0;  // Of the units behind the front one, in its ring in backlog_.
    LaneId first_of_group = 0;     // Keeps the list of waiting heads, in order of arrival.
    std::uint32_t next_turn = 0;   // In the groups that it asks for, where channels are dynamic.
    LaneId first_waiter = kNoLane;
    LaneId last_waiter = kNoLane;
    LaneId next_waiter = kNoLane;
    std::uint32_t children = 0;
  };

  struct QueuedUnit {
    Cycle arrival = 0;
    Unit unit;
    std::uint32_t hop = 0;
  };

  struct alignas(32) Link {
    Cycle free_fraction = 0;
    Cycle far_port_free = 0;  // The next router's input passes one unit at a time.
    Cycle counted_until = 0;  // kNever while heads wait for one of its lanes.
    // The contended cycles, above the last user's id. Sharing a word keeps a link within half a
    // cache line. Bit fields would be stored by halves, which stalls the next load.
    Cycle tally = 0;
  };

  // The next 64 cycles of a link or a port.
  struct Bookings {
    Cycle first = 0;
    std::uint64_t taken = 0;

    std::uint64_t& from(Cycle now) {
      taken = now - first < 64 ? taken >> static_cast<unsigned>(now - first) : 0;
      first = now;
      return taken;
    }
  };
  struct LinkBookings {
    Bookings link;
    Bookings far_port;
  };

  struct WaitingHeads {
    std::uint32_t count = 0;
    Cycle since = 0;
  };

  LaneId add_lane(device::LinkId link, Role role);
  std::uint32_t add_path(const std::vector<device::Hop>& hops, std::uint32_t vc, int group_size);

  [[gnu::always_inline]] void set_front(Lane& lane, Unit unit, std::uint32_t hop, Cycle arrival) {
    lane.ready = std::max(lane.ready, arrival);
    lane.unit = unit;
    lane.hop = hop;
    lane.wanted = paths_[hop];
    __builtin_prefetch(&lanes_[lane.wanted]);
    lane.movable = 1;
  }

  [[gnu::always_inline]] void push(LaneId id, Unit unit, std::uint32_t hop, Cycle arrival) {
    Lane& lane = lanes_[id];
    lane.room -= unit.flits();
    if (lane.count++ > 0) return push_behind(id, {arrival, unit, hop});
    set_front(lane, unit, hop, arrival);
    wake(id, lane.ready);
  }

  [[gnu::always_inline]] void wake(LaneId id, Cycle earliest) {
    Lane& lane = lanes_[id];
    const std::uint32_t moves =
        lane.movable & static_cast<std::uint32_t>(lanes_[lane.next].room > 0);
    lane.movable ^= moves;
    queue_.schedule_if(moves != 0, std::max(earliest, lane.ready), EventKind::lane, id);
  }

  void push_behind(LaneId id, const QueuedUnit& queued);
  void pop(LaneId id, Unit unit, Cycle start, Cycle now);
  Cycle occupy(Link& link, LaneId user, int flits, Cycle earliest, Cycle now) const;
  Cycle book(device::LinkId link, std::uint64_t& port, Cycle now);
  LaneId free_lane(LaneId first, LaneId asker);
  // A lane's first flit has its own room, and what a unit brings beyond a full buffer is still on
  // its way. Call these before the flits come or go.
  [[gnu::always_inline]] void take_from_pool(const Lane& lane, int flits) {
    pooled_flits_[lane.link] += std::min(flits, lane.room) - static_cast<int>(lane.count == 0);
  }
  [[gnu::always_inline]] void return_to_pool(const Lane& lane, int flits) {
    const std::int32_t room = lane.room + flits;
    pooled_flits_[lane.link] -=
        std::min(std::max(room, 0), flits) - static_cast<int>(room == buffer_flits_);
  }
  bool waits_for_pool(LaneId id, LaneId next_id, Cycle now);
  void forward_with_care(LaneId id, LaneId next_id, Cycle now);
  void move(LaneId id, LaneId next_id, Cycle now);
  void move_in_tree(LaneId id, Cycle now);
  void contend(LaneId id, device::LinkId link, Cycle now);
  void begin_wait(device::LinkId link, Cycle now);
  void end_wait(device::LinkId link, Cycle time);
  void count_waiters(LaneId first, int change);
  void wait_for_lane(LaneId id, Cycle now);
  void hand_over(LaneId id, Cycle time);
  void forward_in_tree(LaneId id, Cycle now);

  const SharedState& shared_;
  EventQueue& queue_;
  Terminals& terminals_;
  std::int32_t buffer_flits_;
  std::int32_t most_pooled_flits_;  // That one lane may take.
  std::int32_t pool_flits_;
  // Beyond so many taken from its pool, a link has no plain moves. With an arbiter it never has.
  std::int32_t plain_pooled_flits_;
  Cycle credit_cycles_;
  Cycle flit_fraction_;
  std::uint32_t ring_slots_;
  bool is_dynamic_;
  bool is_oldest_first_;
  std::uint32_t vcs_per_side_;  // The request channels, and one for the responses' group.
  ReusedVector<Lane> lanes_;
  ReusedVector<LaneQueues> queues_;
  ReusedVector<QueuedUnit> backlog_;
  std::vector<Link> links_;                 // With one more, for the entries.
  std::vector<std::int32_t> pooled_flits_;  // By link: what its lanes have taken from the pool.
  std::vector<LinkBookings> bookings_;      // As links_; empty unless gaps are filled.
  std::vector<WaitingHeads> waiting_heads_;
  std::vector<std::vector<LaneId>> contenders_;  // By link, with `oldest_first`.
  std::vector<LaneId> lane_of_vc_;               // By link and channel; made on first use.
  std::vector<LaneId> paths_;                    // Lane after lane; a path's id is its first place.
};

}  // namespace npe::detail::engine
