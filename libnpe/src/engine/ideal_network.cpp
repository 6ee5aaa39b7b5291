#include "engine/ideal_network.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace npe::detail::engine {
namespace {

// When each resource that a transfer passes is next free.
struct Clocks {
  double& sender;    // The issuer's port.
  double& far_end;   // The target's memory.
  double& receiver;  // The port by which replies come back.
};

struct Timing {
  double accepted = 0;
  double data_start = 0;
  double departed = 0;
  double data_end = 0;
  double completed = 0;
};

double real(std::int64_t value) { return static_cast<double>(value); }

Timing time_read(const Flow& flow, const Packets& packets, double now, Clocks clocks) {
  Timing timing;
  const double first_request = std::max(now, clocks.sender);
  clocks.sender = first_request + real(packets.count);
  timing.accepted = clocks.sender - 1;

  const double ready = first_request + real(1 + flow.outbound_cycles + flow.service_cycles);
  timing.data_start = std::max(ready, clocks.far_end);
  const double sent = timing.data_start + source_cycles(flow, packets);
  clocks.far_end = std::max(sent, timing.data_start + (real(packets.count) * flow.request_cycles));

  const double flight = real(flow.reply_cycles);
  clocks.receiver = std::max(clocks.receiver, timing.data_start + flight) +
                    (real(packets.flits()) * flow.link_cycles_per_flit);
  timing.completed = timing.data_end = std::max(clocks.receiver, sent + flight);
  return timing;
}

Timing time_write(const Flow& flow, const Flight& transfer, const device::Constants& constants,
                  double now, Clocks clocks) {
  const Packets& packets = transfer.packets;
  const double reservation = real(flow.reservation_cycles);
  const double stream =
      source_cycles(flow, packets) + (transfer.linked ? 0 : real(packets.count - 1) * reservation);
  Timing timing;
  timing.data_start = std::max(now, clocks.sender) + (transfer.tree_is_held ? 0 : reservation);
  timing.accepted = timing.data_start + (stream * real(packets.count - 1) / real(packets.count));
  timing.departed = clocks.sender = timing.data_start + stream;

  const double flight = real(flow.outbound_cycles);
  timing.data_end = timing.departed + flight;
  if (flow.sink_channel != program::kNone) {
    clocks.far_end = std::max(clocks.far_end, timing.data_start + flight) +
                     (real(packets.data_flits()) * flow.sink_cycles_per_flit);
    const double buffered = constants.dram_queue_bytes / constants.dram_bytes_per_cycle;
    const double taken =
        timing.data_start + flight +
        (real(packets.data_flits()) * constants.flit_bytes / constants.dram_peak_rate());
    timing.data_end = std::max({timing.data_end, taken, clocks.far_end - buffered});
  }
  timing.completed = timing.data_end;
  if (transfer.posted) return timing;

  const double last_ack = timing.data_end + real(flow.service_cycles + flow.reply_cycles);
  const double acks = real(std::ssize(flow.targets) * packets.count);
  // Acknowledgements enter one a cycle; those of a multicast's near receivers come early.
  clocks.receiver = std::max(clocks.receiver, timing.data_start) + acks;
  timing.completed = std::max(clocks.receiver, last_ack + 1);
  return timing;
}

Timing time_transfer(const Flow& flow, const Flight& transfer, const device::Constants& constants,
                     Cycle now, Clocks clocks) {
  return flow.kind == TransferKind::read ? time_read(flow, transfer.packets, real(now), clocks)
                                         : time_write(flow, transfer, constants, real(now), clocks);
}

Cycle cycle(double time) { return static_cast<Cycle>(time); }

}  // namespace

Cycle idle_cycles(const Flow& flow, const Flight& transfer, const device::Constants& constants) {
  double sender = 0;
  double far_end = 0;
  double receiver = 0;
  return cycle(time_transfer(flow, transfer, constants, 0, {sender, far_end, receiver}).completed);
}

double& IdealNetwork::clock(const Flight& transfer, Resource resource, std::uint32_t index) {
  return clocks_[(std::uint64_t{transfer.step.processor} << 36U) |
                 (static_cast<std::uint64_t>(resource) << 32U) | index];
}

const IdealNetwork::LastClocks& IdealNetwork::clocks_of(const Flight& transfer) {
  if (transfer.flow >= last_clocks_.size()) last_clocks_.resize(transfer.flow + 1);
  LastClocks& last = last_clocks_[transfer.flow];
  if (last.processor == transfer.step.processor) return last;
  const Flow& flow = shared_.flows[transfer.flow];
  const bool is_read = flow.kind == TransferKind::read;
  const device::LinkId own_port = device::link_id(flow.issuer, flow.noc, device::Port::in);
  const std::uint32_t channel = is_read ? flow.source_channel : flow.sink_channel;
  last.processor = transfer.step.processor;
  last.clocks = {
      &clock(transfer, Resource::commands, own_port),
      channel == program::kNone
          ? &clock(transfer, Resource::responses,
                   device::link_id(flow.targets.front(), flow.noc, device::Port::in))
          : &clock(transfer, Resource::dram, channel),
      &clock(transfer, is_read ? Resource::incoming_data : Resource::incoming_acks, own_port)};
  last.l1_clocks = {
      &clock(transfer, Resource::l1, flow.issuer),
      channel == program::kNone ? &clock(transfer, Resource::l1, flow.targets.front()) : nullptr};
  return last;
}

bool IdealNetwork::submit(std::uint32_t id, Cycle now) {
  Flight& transfer = shared_.flights[id];
  const Flow& flow = shared_.flows[transfer.flow];
  const bool is_read = flow.kind == TransferKind::read;
  const auto [sender, far_end, receiver] = clocks_of(transfer).clocks;
  const Clocks clocks{*sender, *far_end, *receiver};
  const Timing timing = time_transfer(flow, transfer, shared_.constants, now, clocks);

  transfer.data_start = cycle(timing.data_start);
  transfer.data_end = cycle(timing.data_end);
  transfer.completed = cycle(timing.completed);
  // A send reaches the network through its router, which passes no answer back.
  const bool is_accepted = cycle(timing.accepted) <= now && transfer.leg == program::kNone;
  if (!is_accepted) shared_.queue.schedule(cycle(timing.accepted), EventKind::accepted, id);

  const device::Constants& constants = shared_.constants;
  const int nocs =
      std::popcount(nocs_used_[transfer.step.processor] |= 1U << device::index_of(flow.noc));
  const double most_l1_rate = 2 * nocs * constants.flit_bytes * constants.link_flits_per_cycle;
  if (most_l1_rate > constants.l1_total_bytes_per_cycle) {
    shared_.queue.schedule(cycle(is_read ? timing.data_end : timing.departed), EventKind::source,
                           id);
  } else {
    finish(id, cycle(timing.departed), 0);
  }
  return is_accepted;
}

// L1s are booked now and not at the call, or reads that are issued far ahead would hold up writes.
void IdealNetwork::resume(std::uint32_t id, Cycle now) {
  const Flight& transfer = shared_.flights[id];
  const device::Constants& constants = shared_.constants;
  const double l1_cycles = real(transfer.packets.data_flits()) * constants.flit_bytes /
                           constants.l1_total_bytes_per_cycle;
  Cycle delay = 0;
  for (double* l1 : clocks_of(transfer).l1_clocks) {
    if (l1 == nullptr) continue;
    *l1 = std::max(*l1, real(transfer.data_start)) + l1_cycles;
    delay = std::max(delay, cycle(*l1) - now);
  }
  finish(id, now, delay);
}

void IdealNetwork::finish(std::uint32_t id, Cycle departed, Cycle delay) {
  Flight& transfer = shared_.flights[id];
  const Flow& flow = shared_.flows[transfer.flow];
  transfer.data_end += delay;
  EventQueue& queue = shared_.queue;
  if (flow.kind != TransferKind::read) queue.schedule(departed + delay, EventKind::departed, id);
  if (transfer.leg != program::kNone) queue.schedule(transfer.data_end, EventKind::delivered, id);
  if (transfer.semaphore != program::kNone) {
    for (std::size_t i = 0; i < flow.targets.size(); ++i) {
      const Cycle arrival = transfer.data_end - flow.outbound_cycles + flow.target_cycles[i];
      shared_.signal(transfer, flow.targets[i], arrival);
    }
  }
  queue.schedule(transfer.completed + delay, EventKind::completed, id);
}

}  // namespace npe::detail::engine
