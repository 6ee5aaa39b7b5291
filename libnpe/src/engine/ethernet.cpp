#include "engine/ethernet.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace npe::detail {

void Ethernet::send(std::uint32_t flight, const Transfer& call, Cycle now) {
  start_towards_link(flight, call, kNone, now);
}

// The legs that lead to a link come straight before it in the route.
void Ethernet::start_towards_link(std::uint32_t id, const Transfer& call, std::uint32_t previous,
                                  Cycle now) {
  Flight& transfer = shared_.flights[id];
  Passage passage{.step = transfer.step, .call = call, .leg = transfer.leg, .previous = previous};
  const auto& legs = shared_.program.route(call);
  while (legs[passage.leg].crossing == 0) ++passage.leg;

  const Leg& link = legs[passage.leg];
  const auto [entry, is_new] =
      buffer_ids_.try_emplace({link.from, link.crossing, isolated_ ? transfer.step.processor : 0},
                              static_cast<std::uint32_t>(buffers_.size()));
  if (is_new) buffers_.push_back({static_cast<int>(shared_.constants.fabric_buffer_packets), {}});
  passage.buffer = entry->second;
  transfer.passage = passages_.add(passage);

  Buffer& buffer = buffers_[passage.buffer];
  if (buffer.free_slots == 0) return buffer.waiting.push_back(id);
  --buffer.free_slots;
  submit(id, now);
}

void Ethernet::submit(std::uint32_t transfer, Cycle now) {
  shared_.flights[transfer].issued = now;
  network_.submit(transfer, now);
}

std::uint32_t Ethernet::add_leg(std::uint32_t passage_id, std::uint32_t leg_index) {
  const Passage& passage = passages_[passage_id];
  const Leg& leg = shared_.program.route(passage.call)[leg_index];
  const std::int64_t bytes = leg.bytes < 0 ? passage.call.bytes : leg.bytes;
  return shared_.flights.add(
      {.step = passage.step,
       .flow = shared_.flows.find(TransferKind::write, leg.noc, kDefaultVc, leg.from, leg.to),
       .semaphore = leg.delivers ? passage.call.semaphore : kNone,
       .passage = passage_id,
       .leg = leg_index,
       .bytes = bytes,
       .packets = cut_into_packets(bytes, 0, shared_.constants)});
}

void Ethernet::on_delivered(std::uint32_t id, Cycle now) {
  const std::uint32_t passage_id = shared_.flights[id].passage;
  const std::uint32_t leg = shared_.flights[id].leg;
  const Passage passage = passages_[passage_id];
  if (leg > passage.leg) return finish_write(passage_id, now);
  if (leg + 1 < passage.leg) return submit(add_leg(passage_id, leg + 1), now);  // At a mux.
  if (passage.previous != kNone) finish_write(passage.previous, now);
  cross(passage_id, now);
}

void Ethernet::cross(std::uint32_t passage_id, Cycle now) {
  const Passage& passage = passages_[passage_id];
  const Leg& leg = shared_.program.route(passage.call)[passage.leg];
  const Constants& constants = shared_.constants;
  const double packet_bytes =
      static_cast<double>(passage.call.bytes) + constants.fabric_header_bytes;
  const double frames = std::ceil(packet_bytes / constants.ethernet_frame_bytes);
  const double wire_cycles = (packet_bytes + (frames * constants.ethernet_frame_overhead_bytes)) /
                             constants.ethernet_bytes_per_cycle;

  // The router prepares the next send while the wire carries this one.
  double& clock = link_clocks_[{leg.from, isolated_ ? passage.step.processor : 0}];
  const double start = std::max(clock, static_cast<double>(now));
  const double busy_cycles = std::max(wire_cycles, constants.ethernet_send_cycles);
  clock = start + busy_cycles;
  const double arrival =
      start + constants.ethernet_send_cycles + wire_cycles + constants.ethernet_latency_cycles;
  shared_.queue.schedule(whole_cycles(arrival), EventKind::ethernet_arrival, passage_id);

  EthernetCounters& counters = outcome_.ethernet[leg.from];
  counters.to = leg.to;
  ++counters.packets;
  counters.bytes += passage.call.bytes;
  counters.busy_cycles += busy_cycles;
  Cycle& counted_until = contention_counted_until_[leg.from];
  const Cycle from = std::max(now, counted_until);
  counted_until = std::max(from, static_cast<Cycle>(start));
  counters.contended_cycles += counted_until - from;
}

void Ethernet::on_arrival(std::uint32_t passage_id, Cycle now) {
  const std::uint32_t arrived = passages_[passage_id].leg;
  const Transfer call = passages_[passage_id].call;
  const auto& legs = shared_.program.route(call);
  for (std::uint32_t leg = arrived + 1; leg < legs.size(); ++leg) {
    if (std::cmp_not_equal(legs[leg].parent, arrived)) continue;
    ++passages_[passage_id].writes_left;
    const std::uint32_t transfer = add_leg(passage_id, leg);
    if (legs[leg].delivers) {
      submit(transfer, now);
    } else {
      start_towards_link(transfer, call, passage_id, now);
    }
  }
}

void Ethernet::finish_write(std::uint32_t passage_id, Cycle now) {
  Passage& passage = passages_[passage_id];
  if (--passage.writes_left > 0) return;
  shared_.queue.schedule(now + whole_cycles(shared_.constants.ethernet_latency_cycles),
                         EventKind::ethernet_credit, passage.buffer);
  passages_.remove(passage_id);
}

void Ethernet::on_credit(std::uint32_t buffer_id, Cycle now) {
  Buffer& buffer = buffers_[buffer_id];
  if (buffer.waiting.empty()) {
    ++buffer.free_slots;
    return;
  }
  const std::uint32_t transfer = buffer.waiting.front();
  buffer.waiting.pop_front();
  submit(transfer, now);
}

}  // namespace npe::detail
