#include <algorithm>

#include "engine/flit_network.hpp"

// The receiving half of the NIUs. flit_network.cpp has the other.

namespace npe::detail::engine {

// Returns when the L1 begins to take the flits. Arriving data waits only for other arriving data,
// and holds up what the tile sends by a few buffers at most.
Cycle FlitNetwork::store_in_l1(device::TileId tile, int flits, Cycle start) {
  constexpr double kBuffersAhead = 8;
  double& clock = l1_clocks_[tile];
  clock = std::max(clock, static_cast<double>(start) - l1_slack_cycles_);
  if (clock < static_cast<double>(start) + (kBuffersAhead * l1_slack_cycles_)) {
    clock += flits * l1_cycles_per_flit_;
  }
  double& intake = l1_intake_clocks_[tile];
  const double begin = std::max(intake, static_cast<double>(start));
  intake = begin + (flits * l1_cycles_per_flit_);
  return std::max(start, static_cast<Cycle>(begin - (kBuffersAhead * l1_slack_cycles_)));
}

// Less than a line of L1 is read, merged and written back, and the next packet waits for that.
Cycle FlitNetwork::after_partial_write(const Packet& packet, Unit unit, Cycle start) const {
  const device::Constants& constants = shared_.constants;
  const bool is_partial =
      unit.flits() <= 2 &&
      static_cast<double>(shared_.flights[packet.transfer].bytes) < constants.l1_line_bytes;
  const Cycle head_start = unit.head() ? start : start - 1;
  return is_partial ? head_start + static_cast<Cycle>(constants.l1_partial_write_cycles) : 0;
}

// Returns when the response may begin.
Cycle FlitNetwork::take_request(Niu& niu, const Flow& flow, Cycle start) const {
  const double taken = std::max(niu.request_clock, static_cast<double>(start));
  niu.request_clock = taken + flow.request_cycles;
  return static_cast<Cycle>(taken) + niu_cycles_ + 1 + flow.service_cycles;
}

Cycle FlitNetwork::receive(LaneId exit, device::LinkId link, std::uint32_t receiver, Unit unit,
                           Cycle start, Cycle now) {
  delivered_flits_ += unit.flits();
  const Packet& packet = packets_[unit.packet()];
  if (packet.kind == PacketKind::data)
    return receive_data(device::tile_of(link), receiver, unit, start, now);
  if (packet.kind == PacketKind::request) return receive_request(exit, unit.packet(), start, now);
  const Cycle stored = packet.kind == PacketKind::ack
                           ? start
                           : store_in_l1(device::tile_of(link), unit.data_flits(), start);
  Cycle next_start = stored > start ? stored : 0;
  if (!unit.tail()) return next_start;

  const Cycle arrival = stored + niu_cycles_ + unit.flits();
  if (packet.kind == PacketKind::response) {
    Cycle& data_end = shared_.flights[packet.transfer].data_end;
    data_end = std::max(data_end, arrival);
    next_start = std::max(next_start, after_partial_write(packet, unit, stored));
  }
  count_arrival(packet.transfer, arrival);
  packets_.remove(unit.packet());
  return next_start;
}

Cycle FlitNetwork::receive_request(LaneId exit, std::uint32_t packet_id, Cycle start, Cycle now) {
  Packet& packet = packets_[packet_id];
  const std::uint32_t flow_id = shared_.flights[packet.transfer].flow;
  const Flow& flow = shared_.flows[flow_id];
  const Reply reply = replies_[paths_[flow_id].first_reply];
  Niu& niu = nius_[reply.niu];
  packet.kind = PacketKind::response;
  packet.path = reply.path;
  packet.available = take_request(niu, flow, start);
  enqueue((reply.niu * kSourcesPerNiu) + kResponses, packet_id, now);

  const device::Constants& constants = shared_.constants;
  const bool at_l1 = flow.source_channel == program::kNone;
  if (++niu.pending_reads < (at_l1 ? constants.l1_pending_reads : constants.dram_pending_reads)) {
    return static_cast<Cycle>(niu.request_clock);
  }
  niu.closed_exits.push_back(exit);
  return kNever;
}

Cycle FlitNetwork::receive_data(device::TileId tile, std::uint32_t receiver, Unit unit, Cycle start,
                                Cycle now) {
  const Packet packet = packets_[unit.packet()];
  Flight& transfer = shared_.flights[packet.transfer];
  const Flow& flow = shared_.flows[transfer.flow];
  if (flow.sink_channel == program::kNone) start = store_in_l1(tile, unit.data_flits(), start);
  Cycle stored = start + niu_cycles_ + unit.flits();
  if (flow.sink_channel != program::kNone) {
    const double taken =
        dram(flow.sink_channel)
            .write(unit.data_flits() * shared_.constants.flit_bytes,
                   static_cast<double>(start + niu_cycles_), address_of(packet, unit.head()));
    stored = std::max(stored, static_cast<Cycle>(taken));
  }
  Cycle next_start = stored - niu_cycles_ - unit.flits();
  if (!unit.tail()) return next_start;

  if (flow.sink_channel == program::kNone)
    next_start = std::max(next_start, after_partial_write(packet, unit, start));
  transfer.data_end = std::max(transfer.data_end, stored);
  if (packet.last && transfer.semaphore != program::kNone) {
    shared_.signal(transfer, flow.targets[receiver], stored);
  }
  if (packet.last && transfer.leg != program::kNone) {
    shared_.queue.schedule(stored, EventKind::delivered, packet.transfer);
  }
  if (--packets_[unit.packet()].receivers_left == 0) packets_.remove(unit.packet());
  if (transfer.posted) {
    count_arrival(packet.transfer, stored);
  } else {
    const Reply reply = replies_[paths_[transfer.flow].first_reply + receiver];
    const std::uint32_t ack = packets_.add({.transfer = packet.transfer,
                                            .path = reply.path,
                                            .kind = PacketKind::ack,
                                            .available = stored + flow.service_cycles});
    enqueue((reply.niu * kSourcesPerNiu) + kAcks, ack, now);
  }
  return next_start;
}

void FlitNetwork::count_arrival(std::uint32_t id, Cycle time) {
  Flight& transfer = shared_.flights[id];
  transfer.completed = std::max(transfer.completed, time);
  if (--transfer.arrivals_due == 0) {
    shared_.queue.schedule(transfer.completed, EventKind::completed, id);
  }
}

}  // namespace npe::detail::engine
