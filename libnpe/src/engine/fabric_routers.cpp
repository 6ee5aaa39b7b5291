#include "engine/fabric_routers.hpp"

#include <algorithm>
#include <utility>

namespace npe::detail::engine {
namespace {

std::uint64_t pair_key(std::uint32_t high, std::uint32_t low) {
  return (std::uint64_t{high} << 32U) | low;
}

}  // namespace

FabricRouters::FabricRouters(SharedState& shared, Carrier& network, EthernetPost& post,
                             bool isolated)
    : shared_(shared),
      constants_(shared.constants),
      network_(network),
      post_(post),
      isolated_(isolated),
      mode_(shared.program.fabric_mode()),
      slots_(device::router_slots(mode_, shared.constants)),
      receiving_processor_(constants_.fabric_router_processors > 1 ? 1 : 0),
      receive_cycles_(constants_.fabric_receive_cycles +
                      (mode_.is_ring ? constants_.fabric_ring_cycles : 0) +
                      (mode_.dimensions == 2 ? constants_.fabric_2d_cycles : 0)),
      credit_cycles_(device::whole_cycles(receive_cycles_ +
                                          EthernetWire::latency_cycles(constants_) +
                                          constants_.fabric_send_cycles)) {}

std::uint32_t FabricRouters::router_at(device::TileId tile, std::uint32_t processor) {
  const auto [entry, is_new] = router_ids_.try_emplace(pair_key(tile, isolated_ ? processor : 0),
                                                       static_cast<std::uint32_t>(routers_.size()));
  if (is_new) {
    routers_.emplace_back().tile = tile;
    routers_.back().free_far_slots = slots_.receiver;
  }
  return entry->second;
}

// The channel that `leg` writes to. A leg that leads to a link comes straight before it.
std::uint32_t FabricRouters::channel_for(const Passage& packet, std::uint32_t leg,
                                         std::uint32_t upstream) {
  const program::Leg& way_in = leg_of(packet, leg);
  const program::Leg& next = leg_of(packet, leg + 1);
  const bool is_mux = next.crossing == 0;
  const std::uint32_t router = router_at(way_in.to, packet.step.processor);
  const auto [entry, is_new] =
      channel_ids_.try_emplace(pair_key(router, is_mux || leg > 0 ? way_in.from : program::kNone),
                               static_cast<std::uint32_t>(channels_.size()));
  if (!is_new) return entry->second;
  channels_.push_back({router, upstream, !way_in.goes_straight_on, slots_.sender, {}, {}});
  routers_[router].is_mux = is_mux;
  if (!is_mux) routers_[router].channels.push_back(entry->second);
  return entry->second;
}

std::uint32_t FabricRouters::add_passage(const Passage& packet, std::uint32_t leg,
                                         std::uint32_t channel) {
  const std::uint32_t router = channels_[channel].router;
  return passages_.add({.step = packet.step,
                        .call = packet.call,
                        .leg = routers_[router].is_mux ? leg : leg + 1,
                        .channel = channel,
                        .sender = router,
                        .receiver = router,
                        .is_from_worker = channels_[channel].upstream == program::kNone});
}

void FabricRouters::post(device::TileId to, const Letter& letter) {
  earliest_letter_ = std::min(earliest_letter_, letter.time);
  post_.post(shared_.chip, shared_.device.chip_index(to), letter);
}

void FabricRouters::collect_letters() {
  earliest_letter_ = kNever;
  post_.collect(shared_.chip, [&](const Letter& letter) {
    Passage passage = letter.passage;
    std::uint32_t id = letter.kind == EventKind::sender_credit ? passage.channel : passage.sender;
    if (letter.kind == EventKind::ethernet_arrival) {
      passage.receiver = router_at(leg_of(passage, passage.leg).to, passage.step.processor);
      id = passages_.add(passage);
    }
    shared_.queue.schedule(letter.time, letter.kind, id);
  });
}

template <class Visit>
void FabricRouters::for_each_onward_leg(const Passage& passage, const Visit& visit) const {
  const auto& legs = shared_.program.route(passage.call);
  for (std::uint32_t leg = passage.leg + 1; leg < legs.size(); ++leg) {
    if (std::cmp_equal(legs[leg].parent, passage.leg)) visit(leg, legs[leg]);
  }
}

void FabricRouters::send(std::uint32_t flight, const program::Transfer& call, Cycle now) {
  const Passage packet{shared_.flights[flight].step, call};
  const std::uint32_t id = channel_for(packet, 0, program::kNone);
  shared_.flights[flight].passage = add_passage(packet, 0, id);
  Channel& channel = channels_[id];
  if (channel.free_slots <= 0) return channel.waiting_flights.push_back(flight);
  --channel.free_slots;
  network_.submit(flight, now);
}

void FabricRouters::on_delivered(std::uint32_t flight, Cycle now) {
  const std::uint32_t passage = shared_.flights[flight].passage;
  if (passage == program::kNone) return;
  Channel& channel = channels_[passages_[passage].channel];
  Router& router = routers_[channel.router];
  (router.is_mux ? router.received : channel.packets).push_back(passage);
  serve(channel.router, now);
}

void FabricRouters::serve(std::uint32_t id, Cycle now) {
  Router& router = routers_[id];
  const std::size_t count = router.channels.size() + 1;
  const std::size_t first = router.turn;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t turn = (first + i) % count;
    const bool is_receiver = turn + 1 == count;
    if (router.is_busy[is_receiver ? receiving_processor_ : 0]) continue;
    if (!(is_receiver ? try_receiving(id, now) : try_sending(id, router.channels[turn], now)))
      continue;
    if (!is_receiver || receiving_processor_ == 0) router.turn = turn + 1;
  }
}

bool FabricRouters::try_sending(std::uint32_t id, std::uint32_t channel_id, Cycle now) {
  Router& router = routers_[id];
  Channel& channel = channels_[channel_id];
  // A packet that enters a ring leaves slots free there, so that the ring keeps moving. With
  // fewer than half it would clog, where silicon's rings run at the rate of their routers.
  const int spare_slots = mode_.is_ring && channel.enters_ring ? slots_.receiver / 2 : 0;
  if (channel.packets.empty() || router.free_far_slots <= spare_slots) return false;
  const Cycle done = now + device::whole_cycles(constants_.fabric_send_cycles);
  if (const Cycle ready = device::whole_cycles(router.wire.ready()); ready > now) {
    if (!std::exchange(router.will_wake, true))
      shared_.queue.schedule(ready, EventKind::router_wakes, id);
    return false;
  }
  --router.free_far_slots;
  router.is_busy[0] = true;
  counters_[router.tile].router_cycles[0] += done - now;
  shared_.queue.schedule(done, EventKind::router_sent, channel.packets.front());
  channel.packets.pop_front();
  return true;
}

void FabricRouters::cross(std::uint32_t passage_id, Cycle now) {
  const Passage& passage = passages_[passage_id];
  const std::uint32_t id = passage.sender;
  Router& router = routers_[id];
  const auto use =
      router.wire.carry_packet(passage.call.bytes, static_cast<double>(now), constants_);
  const device::TileId far_end = leg_of(passage, passage.leg).to;
  post(far_end, {device::whole_cycles(use.arrival), EventKind::ethernet_arrival, passage});

  EthernetCounters& counters = counters_[router.tile];
  counters.to = far_end;
  ++counters.packets;
  counters.bytes += passage.call.bytes;
  counters.busy_cycles += use.cycles;
  const Cycle from = std::max(now, router.contention_counted_until);
  router.contention_counted_until = std::max(from, static_cast<Cycle>(use.start));
  counters.contended_cycles += router.contention_counted_until - from;

  passages_.remove(passage_id);
  router.is_busy[0] = false;
  serve(id, now);
}

void FabricRouters::arrive(std::uint32_t passage_id, Cycle now) {
  const Passage& passage = passages_[passage_id];
  const std::uint32_t id = passage.receiver;
  // Only in a ring is the sender's slot returned before the receiver's.
  if (mode_.is_ring) return_senders_slot(passage, now + credit_cycles_);
  routers_[id].received.push_back(passage_id);
  serve(id, now);
}

bool FabricRouters::try_receiving(std::uint32_t id, Cycle now) {
  Router& router = routers_[id];
  if (router.received.empty()) return false;
  const Passage& passage = passages_[router.received.front()];
  bool has_room = true;
  double cycles = receive_cycles_;
  for_each_onward_leg(passage, [&](std::uint32_t index, const program::Leg& leg) {
    cycles += leg.delivers ? constants_.fabric_deliver_cycles : constants_.fabric_forward_cycles;
    if (leg.increment == device::Increment::unflushed) cycles += constants_.fabric_deliver_cycles;
    if (!leg.delivers) has_room &= channels_[channel_for(passage, index, id)].free_slots > 0;
  });
  if (!has_room && !std::exchange(router.may_overfill, false)) return false;
  for_each_onward_leg(passage, [&](std::uint32_t index, const program::Leg& leg) {
    if (!leg.delivers) --channels_[channel_for(passage, index, id)].free_slots;
  });
  if (router.is_mux) cycles = constants_.fabric_mux_cycles;
  router.is_busy[receiving_processor_] = true;
  router.receiving_since = now;
  shared_.queue.schedule(now + device::whole_cycles(cycles), EventKind::router_received,
                         router.received.front());
  router.received.pop_front();
  return true;
}

void FabricRouters::write(std::uint32_t passage_id, std::uint32_t index, bool only_increments,
                          Cycle now) {
  ++passages_[passage_id].writes_left;
  const Passage passage = passages_[passage_id];
  const program::Leg& leg = leg_of(passage, index);
  const std::int64_t bytes = only_increments ? 0 : leg.bytes_of(passage.call);
  const bool signals =
      leg.delivers && (only_increments || leg.increment == device::Increment::none);
  const std::uint32_t onward =
      leg.delivers ? program::kNone
                   : add_passage(passage, index, channel_for(passage, index, passage.receiver));
  network_.submit(
      shared_.flights.add(
          {.step = passage.step,
           .flow = shared_.flows.find(TransferKind::write, leg.noc,
                                      leg_of(passage, passage.leg).router_vc, leg.from, leg.to),
           .semaphore = signals ? passage.call.semaphore : program::kNone,
           .passage = onward,
           .brought_by = passage_id,
           .leg = index,
           .bytes = bytes,
           .packets = cut_into_packets(bytes, 0, constants_),
           .is_listed = !only_increments,
           .issued = now}),
      now);
}

// Before a flushed increment, the router stands still until its writes are acknowledged.
void FabricRouters::pass_on(std::uint32_t passage_id, Cycle now) {
  const Passage passage = passages_[passage_id];
  bool flushes = false;
  for_each_onward_leg(passage, [&](std::uint32_t index, const program::Leg& leg) {
    const bool was_flushed = passage.awaits_increment;
    if (!was_flushed) write(passage_id, index, false, now);
    if (leg.increment == (was_flushed ? device::Increment::flushed : device::Increment::unflushed))
      write(passage_id, index, true, now);
    flushes |= !was_flushed && leg.increment == device::Increment::flushed;
  });
  passages_[passage_id].awaits_increment = flushes;
  if (!flushes) stop_receiving(passage.receiver, now);
}

void FabricRouters::stop_receiving(std::uint32_t id, Cycle now) {
  Router& router = routers_[id];
  router.is_busy[receiving_processor_] = false;
  if (!router.is_mux)
    counters_[router.tile].router_cycles[receiving_processor_] += now - router.receiving_since;
  serve(id, now);
}

void FabricRouters::on_completed(const Flight& flight, Cycle now) {
  if (flight.brought_by == program::kNone) return;
  Passage& passage = passages_[flight.brought_by];
  if (--passage.writes_left > 0) return;
  if (passage.awaits_increment) {
    return shared_.queue.schedule(now + device::whole_cycles(constants_.fabric_deliver_cycles),
                                  EventKind::router_received, flight.brought_by);
  }
  Router& receiver = routers_[passage.receiver];
  if (receiver.is_mux) {
    return_senders_slot(passage, now);
  } else {
    receiver.wire.carry_credit(static_cast<double>(now), constants_);
    post(leg_of(passage, passage.leg).from,
         {now + credit_cycles_, EventKind::receiver_credit, passage});
    if (!mode_.is_ring) return_senders_slot(passage, now + credit_cycles_);
  }
  passages_.remove(flight.brought_by);
}

// A worker that has waited for the slot has yet to write its packet.
void FabricRouters::return_senders_slot(const Passage& passage, Cycle when) {
  if (passage.is_from_worker) when += device::whole_cycles(constants_.fabric_worker_cycles);
  if (routers_[passage.receiver].is_mux)
    return shared_.queue.schedule(when, EventKind::sender_credit, passage.channel);
  post(leg_of(passage, passage.leg).from, {when, EventKind::sender_credit, passage});
}

void FabricRouters::return_slot(std::uint32_t id, Cycle now) {
  Channel& channel = channels_[id];
  if (channel.waiting_flights.empty()) {
    ++channel.free_slots;
    if (channel.upstream != program::kNone) serve(channel.upstream, now);
    return;
  }
  const std::uint32_t flight = channel.waiting_flights.front();
  channel.waiting_flights.pop_front();
  shared_.flights[flight].issued = now;
  network_.submit(flight, now);
}

void FabricRouters::handle(SimEvent event, Cycle now) {
  const std::uint32_t id = event.id();
  switch (event.kind()) {
    case EventKind::router_wakes:
      routers_[id].will_wake = false;
      return serve(id, now);
    case EventKind::router_sent:
      return cross(id, now);
    case EventKind::ethernet_arrival:
      return arrive(id, now);
    case EventKind::router_received:
      return pass_on(id, now);
    case EventKind::sender_credit:
      return return_slot(id, now);
    default:
      ++routers_[id].free_far_slots;
      return serve(id, now);
  }
}

bool FabricRouters::break_deadlock(Cycle now) {
  bool any_waits = false;
  for (std::uint32_t id = 0; id < routers_.size(); ++id) {
    if (routers_[id].received.empty()) continue;
    any_waits = routers_[id].may_overfill = true;
    serve(id, now);
  }
  return any_waits;
}

}  // namespace npe::detail::engine
