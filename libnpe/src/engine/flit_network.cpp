#include "engine/flit_network.hpp"

#include <algorithm>
#include <utility>

// The sending half of the NIUs. flit_receiving.cpp has the other.

namespace npe::detail::engine {

// A unit larger than a buffer would lose the backpressure that makes the model accurate.
constexpr double kFastUnitFlits = 16;

FlitNetwork::FlitNetwork(SharedState& shared, Model model)
    : shared_(shared),
      unit_flits_(model == Model::fast
                      ? static_cast<int>(std::min(shared.constants.vc_buffer_flits, kFastUnitFlits))
                      : 1),
      niu_cycles_(device::whole_cycles(shared.constants.niu_cycles)),
      l1_cycles_per_flit_(shared.constants.flit_bytes / shared.constants.l1_total_bytes_per_cycle),
      l1_slack_cycles_(shared.constants.vc_buffer_flits),
      routers_(shared, *this, model == Model::detailed),
      reservations_(shared),
      niu_of_tile_(shared.link_count() / device::kPortsPerRouter, program::kNone),
      drams_(shared.channel_count(), DramController(shared.constants)),
      l1_clocks_(shared.link_count() / device::kLinksPerTile),
      l1_intake_clocks_(l1_clocks_.size()) {}

std::uint32_t FlitNetwork::niu_at(device::TileId tile, Noc noc) {
  const device::LinkId port = device::link_id(tile, noc, device::Port::in) - shared_.first_link();
  std::uint32_t& niu = niu_of_tile_[port / device::kPortsPerRouter];
  if (niu != program::kNone) return niu;
  niu = static_cast<std::uint32_t>(nius_.size());
  nius_.emplace_back().tile = device::tile_of(port);
  for (int kind = 0; kind < kSourcesPerNiu; ++kind) {
    const auto source = static_cast<std::uint32_t>(sources_.size());
    sources_.push_back({.own_entry = routers_.add_entry(source)});
  }
  return niu;
}

// Lanes are made only here, never while the routers are moving a unit.
void FlitNetwork::add_paths(std::uint32_t flow_id) {
  const Flow& flow = shared_.flows[flow_id];
  FlowPaths& paths = paths_[flow_id];
  paths.issuer_niu = niu_at(flow.issuer, flow.noc);
  paths.outbound =
      flow.kind == TransferKind::multicast
          ? routers_.add_tree(flow.tree, (paths.issuer_niu * kSourcesPerNiu) + kCommands)
          : routers_.add_request_path(flow.outbound, flow.vc);
  paths.first_reply = static_cast<std::uint32_t>(replies_.size());
  for (std::size_t i = 0; i < flow.targets.size(); ++i) {
    replies_.push_back(
        {niu_at(flow.targets[i], flow.noc), routers_.add_response_path(flow.replies[i])});
  }
}

bool FlitNetwork::submit(std::uint32_t id, Cycle now) {
  const Flight& transfer = shared_.flights[id];
  const Flow& flow = shared_.flows[transfer.flow];
  const bool crosses_no_link = flow.outbound.size() == 2;
  if (crosses_no_link && copy_within_tile(id, now)) return true;
  const Command command{flow.issuer, transfer.step.processor, id};
  const auto rank = [](const Command& one) { return std::pair(one.tile, one.processor); };
  commands_.insert(std::ranges::upper_bound(commands_, rank(command), {}, rank), command);
  return false;
}

// Only each tile's first, since a processor issues its next when that one has been accepted.
void FlitNetwork::take_first_commands(Cycle now) {
  device::TileId served = program::kNone;
  std::size_t kept = 0;
  for (const Command command : commands_) {
    if (std::exchange(served, command.tile) == command.tile) {
      commands_[kept++] = command;
      continue;
    }
    Flight& transfer = shared_.flights[command.flight];
    if (transfer.flow >= paths_.size()) paths_.resize(transfer.flow + 1);
    if (paths_[transfer.flow].issuer_niu == program::kNone) add_paths(transfer.flow);
    transfer.arrivals_due =
        transfer.packets.count * std::ssize(shared_.flows[transfer.flow].targets);
    enqueue((paths_[transfer.flow].issuer_niu * kSourcesPerNiu) + kCommands,
            next_packet(command.flight, now), now);
  }
  commands_.resize(kept);
}

std::uint32_t FlitNetwork::next_packet(std::uint32_t id, Cycle now) {
  Flight& transfer = shared_.flights[id];
  const Flow& flow = shared_.flows[transfer.flow];
  const bool last = ++transfer.packets_started == transfer.packets.count;
  return packets_.add(
      {.transfer = id,
       .path = paths_[transfer.flow].outbound,
       .data_flits = last ? transfer.packets.data_flits_in_last : transfer.packets.data_flits_each,
       .receivers_left = static_cast<std::int32_t>(flow.targets.size()),
       .kind = flow.kind == TransferKind::read ? PacketKind::request : PacketKind::data,
       .first = transfer.packets_started == 1,
       .last = last,
       .available = now});
}

void FlitNetwork::enqueue(std::uint32_t source_id, std::uint32_t packet, Cycle now) {
  Source& source = sources_[source_id];
  packets_[packet].next = program::kNone;
  (source.first == program::kNone ? source.first : packets_[source.last].next) = packet;
  source.last = packet;
  if (!source.busy) start_packet(source_id, now);
}

void FlitNetwork::start_packet(std::uint32_t source_id, Cycle now) {
  Source& source = sources_[source_id];
  source.busy = source.first != program::kNone;
  if (!source.busy) return;
  Packet& packet = packets_[source.first];
  const std::uint32_t flow_id = shared_.flights[packet.transfer].flow;
  const Flow& flow = shared_.flows[flow_id];
  Cycle earliest = std::max({now, source.free, packet.available});

  // A DRAM channel is shared, so it must not be booked far ahead of time.
  const bool from_dram =
      packet.kind == PacketKind::response && flow.source_channel != program::kNone;
  if (from_dram && packet.available > std::max(now, source.free)) {
    return shared_.queue.schedule(packet.available, EventKind::source, source_id);
  }
  if (packet.kind == PacketKind::data && flow.kind == TransferKind::multicast) {
    const auto answer = reservations_.request(source_id, flow_id, earliest);
    earliest += answer.cycles;
    if (!answer.granted) return shared_.queue.schedule(earliest, EventKind::source, source_id);
    if (answer.cycles > 0) packet.available = earliest;
    source.entry = packet.path;
  } else {
    source.entry = source.own_entry;
    source.path = packet.path;
  }
  const bool has_data = packet.kind == PacketKind::response || packet.kind == PacketKind::data;
  source.flits_left = 1 + (has_data ? packet.data_flits : 0);
  source.cycles_per_flit = has_data ? flow.source_cycles_per_flit : 0;
  source.channel = flow.source_channel;
  offer_unit(source_id, true, earliest);
}

DramController::Address FlitNetwork::address_of(const Packet& packet, bool head) const {
  if (!head || !packet.first) return {};
  const Flight& transfer = shared_.flights[packet.transfer];
  return {transfer.address, transfer.bytes};
}

// Returns when the unit may enter the network. The L1 works a unit ahead of the port.
Cycle FlitNetwork::fetch_from_l1(std::uint32_t source_id, int data_flits, bool head,
                                 Cycle available, Cycle earliest) {
  const Source& source = sources_[source_id];
  Niu& niu = nius_[source_id / kSourcesPerNiu];
  const int flits = data_flits + (head ? 1 : 0);
  niu.l1_clock = std::max({niu.l1_clock, static_cast<double>(available),
                           static_cast<double>(earliest - unit_flits_ - 1)}) +
                 (data_flits * source.cycles_per_flit) + (head ? 1 : 0);
  earliest = std::max(earliest, static_cast<Cycle>(niu.l1_clock) - flits);
  double& shared = l1_clocks_[niu.tile];
  shared = std::max(shared, static_cast<double>(earliest) - l1_slack_cycles_) +
           (data_flits * l1_cycles_per_flit_);
  return std::max(earliest, static_cast<Cycle>(shared) - flits);
}

void FlitNetwork::offer_unit(std::uint32_t source_id, bool head, Cycle earliest) {
  Source& source = sources_[source_id];
  // The header's extra flit rides with the last unit, so full packets need no unit of one flit.
  const bool tail = source.flits_left <= unit_flits_ + (unit_flits_ > 1 ? 1 : 0);
  const int flits = tail ? source.flits_left : unit_flits_;
  source.flits_left -= flits;

  const int data_flits = flits - (head ? 1 : 0);
  if (source.cycles_per_flit > 0 && source.channel == program::kNone) {
    earliest =
        fetch_from_l1(source_id, data_flits, head, packets_[source.first].available, earliest);
  } else if (source.cycles_per_flit > 0) {
    const Packet& packet = packets_[source.first];
    const double fetched =
        dram(source.channel)
            .read(data_flits * shared_.constants.flit_bytes, static_cast<double>(packet.available),
                  static_cast<double>(earliest - unit_flits_ - 1), address_of(packet, head));
    earliest = std::max(earliest, static_cast<Cycle>(fetched) - flits);
  }
  routers_.offer(source.entry, {source.first, flits, head, tail}, source.path, earliest);
}

void FlitNetwork::sent(std::uint32_t source_id, Unit unit, Cycle start, Cycle now) {
  if (unit.head()) {
    const Packet& packet = packets_[unit.packet()];
    if (packet.kind == PacketKind::response || packet.kind == PacketKind::data) {
      Cycle& data_start = shared_.flights[packet.transfer].data_start;
      data_start = std::min(data_start, start);
    }
    if (source_id % kSourcesPerNiu == kCommands && packet.last) {
      shared_.queue.schedule(start, EventKind::accepted, packet.transfer);
    }
  }
  if (unit.tail()) {
    finish_packet(source_id, start + unit.flits(), now);
  } else {
    offer_unit(source_id, false, start + unit.flits());
  }
}

void FlitNetwork::finish_packet(std::uint32_t source_id, Cycle end, Cycle now) {
  Source& source = sources_[source_id];
  const Packet packet = packets_[source.first];
  source.first = packet.next;
  source.free = end;

  if (packet.kind == PacketKind::response) {
    Niu& niu = nius_[source_id / kSourcesPerNiu];
    const device::Constants& constants = shared_.constants;
    if (--niu.pending_reads < (source.channel == program::kNone ? constants.l1_pending_reads
                                                                : constants.dram_pending_reads)) {
      for (const LaneId exit : niu.closed_exits) routers_.reopen(exit, now);
      niu.closed_exits.clear();
    }
  } else if (packet.kind != PacketKind::ack) {
    const Flight& transfer = shared_.flights[packet.transfer];
    if (source.entry != source.own_entry && !transfer.linked) reservations_.release(source_id, end);
    if (!packet.last) {
      const std::uint32_t next = next_packet(packet.transfer, now);
      packets_[next].next = source.first;
      if (source.first == program::kNone) source.last = next;
      source.first = next;
    } else if (packet.kind == PacketKind::data) {
      shared_.queue.schedule(end, EventKind::departed, packet.transfer);
    }
  }
  start_packet(source_id, now);
}

}  // namespace npe::detail::engine
