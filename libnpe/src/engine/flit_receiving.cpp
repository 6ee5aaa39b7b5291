#include <algorithm>

#include "engine/flit_network.hpp"

// The receiving half of the NIUs. flit_network.cpp has the other.

namespace npe::detail {

// Arriving data is never refused, so it books the L1 only a few buffers ahead.
void FlitNetwork::store_in_l1(TileId tile, int flits, Cycle start) {
  constexpr double kBuffersAhead = 8;
  double& clock = l1_clocks_[tile];
  clock = std::max(clock, static_cast<double>(start) - l1_slack_cycles_);
  if (clock < static_cast<double>(start) + (kBuffersAhead * l1_slack_cycles_)) {
    clock += flits * l1_cycles_per_flit_;
  }
}

Cycle FlitNetwork::receive(LaneId exit, LinkId link, std::uint32_t receiver, Unit unit, Cycle start,
                           Cycle now) {
  delivered_flits_ += unit.flits();
  store_in_l1(tile_of(link), unit.data_flits(), start);
  const Packet& packet = packets_[unit.packet()];
  if (packet.kind == PacketKind::data) return receive_data(receiver, unit, start, now);
  if (!unit.tail()) return 0;
  if (packet.kind == PacketKind::request) return receive_request(exit, unit.packet(), start, now);

  const Cycle arrival = start + niu_cycles_ + unit.flits();
  if (packet.kind == PacketKind::response) {
    Cycle& data_end = world_.transfers[packet.transfer].data_end;
    data_end = std::max(data_end, arrival);
  }
  count_arrival(packet.transfer, arrival);
  packets_.remove(unit.packet());
  return 0;
}

Cycle FlitNetwork::receive_request(LaneId exit, std::uint32_t packet_id, Cycle start, Cycle now) {
  Packet& packet = packets_[packet_id];
  const std::uint32_t flow_id = world_.transfers[packet.transfer].flow;
  const Flow& flow = world_.flows[flow_id];
  const Reply reply = replies_[paths_[flow_id].first_reply];
  Niu& niu = nius_[reply.niu];
  const double taken = std::max(niu.request_clock, static_cast<double>(start));
  niu.request_clock = taken + flow.request_cycles;

  packet.kind = PacketKind::response;
  packet.path = reply.path;
  packet.available = static_cast<Cycle>(taken) + niu_cycles_ + 1 + flow.service_cycles;
  enqueue((reply.niu * kSourcesPerNiu) + kResponses, packet_id, now);

  const Constants& constants = world_.constants;
  const bool at_l1 = flow.source_channel == kNone;
  if (++niu.pending_reads < (at_l1 ? constants.l1_pending_reads : constants.dram_pending_reads)) {
    return static_cast<Cycle>(niu.request_clock);
  }
  niu.closed_exits.push_back(exit);
  return kNever;
}

Cycle FlitNetwork::receive_data(std::uint32_t receiver, Unit unit, Cycle start, Cycle now) {
  const Packet packet = packets_[unit.packet()];
  Transfer& transfer = world_.transfers[packet.transfer];
  const Flow& flow = world_.flows[transfer.flow];
  Cycle stored = start + niu_cycles_ + unit.flits();
  if (flow.sink_channel != kNone) {
    double& clock = channel_clocks_[flow.sink_channel];
    clock = std::max(clock, static_cast<double>(start + niu_cycles_)) +
            (unit.data_flits() * flow.sink_cycles_per_flit);
    stored = std::max(stored, static_cast<Cycle>(clock - dram_write_behind_cycles_));
  }
  const Cycle next_start = stored - niu_cycles_ - unit.flits();
  if (!unit.tail()) return next_start;

  transfer.data_end = std::max(transfer.data_end, stored);
  if (packet.last && transfer.semaphore != kNone) {
    world_.signal(transfer, flow.targets[receiver], stored);
  }
  if (packet.last && transfer.leg != kNone) {
    world_.queue.schedule(stored, EventKind::delivered, packet.transfer);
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
  Transfer& transfer = world_.transfers[id];
  transfer.completed = std::max(transfer.completed, time);
  if (--transfer.arrivals_due == 0) {
    world_.queue.schedule(transfer.completed, EventKind::completed, id);
  }
}

}  // namespace npe::detail
