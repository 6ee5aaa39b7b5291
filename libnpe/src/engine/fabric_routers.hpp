#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "engine/engine.hpp"
#include "engine/ethernet_post.hpp"
#include "engine/ethernet_wire.hpp"
#include "engine/shared_state.hpp"

// The firmware at each end of an Ethernet link, which stores and forwards packets.
//
// A router has a *sender channel* for its chip's workers and one for each router that forwards to
// it, and one receiver channel for what the link brings. Its processor serves them in turn, a
// packet at a time, so a link is limited by packets as well as by bytes. A packet needs a slot in a
// channel before it is written there, and a credit returns the slot. A mux is a router with only a
// receiver, which its workers write to.

namespace npe::detail::engine {

class FabricRouters {
 public:
  /// Those of one chip. With `isolated`, each processor has the routers and links to itself.
  FabricRouters(SharedState& shared, Carrier& network, EthernetPost& post, bool isolated);

  /// No chip can affect another sooner than this.
  static Cycle lookahead_cycles(const device::Constants& constants) {
    return std::max<Cycle>(1, static_cast<Cycle>(EthernetWire::latency_cycles(constants)));
  }
  /// Schedules what other chips posted in the round before.
  void collect_letters();
  /// Of those posted since then, or kNever.
  Cycle earliest_letter() const { return earliest_letter_; }
  std::map<device::TileId, EthernetCounters>& counters() { return counters_; }

  /// Starts a processor's send, whose first leg is `flight`, as soon as a slot is free.
  void send(std::uint32_t flight, const program::Transfer& call, Cycle now);

  void on_delivered(std::uint32_t flight, Cycle now);
  void on_completed(const Flight& flight, Cycle now);
  /// For the kinds from EventKind::router_wakes on.
  void handle(SimEvent event, Cycle now);

  /// Routes that a trace brings may close a circle of full channels on a fabric that is not known
  /// to be a ring. This lets each waiting receiver overfill a channel. False if none waits.
  bool break_deadlock(Cycle now);

 private:
  struct Channel {
    std::uint32_t router = 0;
    std::uint32_t upstream =
        program::kNone;  // The router or mux that writes to it; none for workers.
    bool enters_ring = false;
    int free_slots = 0;
    std::deque<std::uint32_t> waiting_flights;
    std::deque<std::uint32_t> packets;
  };

  struct Router {
    device::TileId tile = 0;
    bool is_mux = false;
    int free_far_slots = 0;
    std::vector<std::uint32_t> channels;
    std::deque<std::uint32_t> received;
    std::size_t turn = 0;  // The channel to serve next; after the last, the receiver.
    bool may_overfill = false;
    bool will_wake = false;
    std::array<bool, 2> is_busy{};  // By processor.
    EthernetWire wire;
    Cycle contention_counted_until = 0;
    Cycle receiving_since = 0;
  };

  const program::Leg& leg_of(const Passage& passage, std::uint32_t leg) const {
    return shared_.program.route(passage.call)[leg];
  }
  std::uint32_t router_at(device::TileId tile, std::uint32_t processor);
  std::uint32_t channel_for(const Passage& packet, std::uint32_t leg, std::uint32_t upstream);
  std::uint32_t add_passage(const Passage& packet, std::uint32_t leg, std::uint32_t channel);
  template <class Visit>
  void for_each_onward_leg(const Passage& passage, const Visit& visit) const;

  void serve(std::uint32_t id, Cycle now);
  bool try_sending(std::uint32_t id, std::uint32_t channel, Cycle now);
  bool try_receiving(std::uint32_t id, Cycle now);
  void cross(std::uint32_t passage, Cycle now);
  void arrive(std::uint32_t passage, Cycle now);
  void pass_on(std::uint32_t passage, Cycle now);
  void write(std::uint32_t passage_id, std::uint32_t index, bool only_increments, Cycle now);
  void stop_receiving(std::uint32_t id, Cycle now);
  void post(device::TileId to, const Letter& letter);
  void return_senders_slot(const Passage& passage, Cycle when);
  void return_slot(std::uint32_t id, Cycle now);

  SharedState& shared_;
  const device::Constants& constants_;
  Carrier& network_;
  EthernetPost& post_;
  Cycle earliest_letter_ = kNever;
  std::map<device::TileId, EthernetCounters> counters_;
  bool isolated_;
  device::FabricMode mode_;
  device::RouterSlots slots_;
  std::size_t receiving_processor_;
  double receive_cycles_;
  Cycle credit_cycles_;  // Over the link, and once round the loop of the router at each end.
  Pool<Passage> passages_;
  // Deques, since serving a router may add others while it is referred to.
  std::deque<Router> routers_;
  std::deque<Channel> channels_;
  std::unordered_map<std::uint64_t, std::uint32_t> router_ids_;
  std::unordered_map<std::uint64_t, std::uint32_t> channel_ids_;
};

}  // namespace npe::detail::engine
