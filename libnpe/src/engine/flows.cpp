#include "engine/flows.hpp"

#include <algorithm>

#include "engine/flow_store.hpp"

namespace npe::detail::engine {

Packets cut_into_packets(std::int64_t bytes, std::int64_t packet_bytes,
                         const device::Constants& constants) {
  const auto flit_bytes = static_cast<std::uint32_t>(constants.flit_bytes);
  const auto flits_for = [&](std::int64_t size) {
    return static_cast<std::int32_t>((static_cast<std::uint32_t>(size) + flit_bytes - 1) /
                                     flit_bytes);
  };
  if (packet_bytes == 0) packet_bytes = static_cast<std::int64_t>(constants.max_packet_bytes);
  if (bytes <= packet_bytes) return {1, 0, flits_for(bytes)};
  const std::int64_t full_packets = (bytes - 1) / packet_bytes;
  return {full_packets + 1, flits_for(packet_bytes),
          flits_for(bytes - (full_packets * packet_bytes))};
}

double source_cycles(const Flow& flow, const Packets& packets) {
  // DRAM fetches the next packet while a header goes out; L1 does not.
  const std::int64_t header_cycles = flow.source_channel == program::kNone ? packets.count : 0;
  const double memory_cycles =
      (static_cast<double>(packets.data_flits()) * flow.source_cycles_per_flit) +
      static_cast<double>(header_cycles);
  return std::max(memory_cycles, static_cast<double>(packets.flits()) * flow.link_cycles_per_flit);
}

Flows::Flows(const program::Program& program)
    : program_(program), device_(program.device()), store_(FlowStore::open(device_)) {}

Flows::~Flows() { FlowStore::close(std::move(store_)); }

std::uint32_t Flows::find(TransferKind kind, Noc noc, std::uint8_t vc, device::TileId issuer,
                          std::uint32_t target) {
  const std::uint64_t traits =
      (((static_cast<std::uint64_t>(kind) * device::kMostNocs) + device::index_of(noc)) *
       device::kMostChannels) +
      vc;
  const std::uint64_t key = (traits << 52U) | (std::uint64_t{issuer} << 32U) | target;
  FlowStore::Entry& entry = store_->entry_of(key);
  auto& [id, flow, rectangle] = entry;
  if (id != program::kNone) return id;
  if (kind == TransferKind::multicast) {
    const program::Rectangle& wanted = program_.rectangles[target];
    if (!rectangle || rectangle->first != wanted.first ||
        rectangle->receivers != wanted.receivers) {
      flow = {};
      rectangle = std::make_unique<program::Rectangle>(wanted);
    }
  }
  if (flow.targets.empty()) flow = make(kind, noc, vc, issuer, target);
  flows_.push_back(&flow);
  return store_->use(entry);
}

Flow Flows::make(TransferKind kind, Noc noc, std::uint8_t vc, device::TileId issuer,
                 std::uint32_t target) const {
  device::check_noc(noc, device_);
  Flow flow;
  flow.kind = kind;
  flow.noc = noc;
  flow.vc = static_cast<std::uint8_t>(vc % device_.request_choices());
  flow.issuer = issuer;
  flow.link_cycles_per_flit = 1 / device_.constants.link_flits_per_cycle;
  set_paths(flow, target);
  set_memories(flow);
  return flow;
}

void Flows::set_paths(Flow& flow, std::uint32_t target) const {
  const device::Constants& constants = device_.constants;
  const auto flight_cycles = [&](std::ptrdiff_t hops) {
    return device::whole_cycles((2 * constants.niu_cycles) +
                                (static_cast<double>(hops) * constants.hop_cycles));
  };
  Cycle round_trip_cycles = 0;
  const auto add_target = [&](device::TileId tile, std::ptrdiff_t hops) {
    flow.targets.push_back(tile);
    flow.target_cycles.push_back(flight_cycles(hops));
    flow.replies.push_back(device::route(device_, flow.noc, tile, flow.issuer));
    flow.outbound_cycles = std::max(flow.outbound_cycles, flight_cycles(hops));
    round_trip_cycles =
        std::max(round_trip_cycles,
                 flight_cycles(hops) + flight_cycles(std::ssize(flow.replies.back()) - 2));
  };

  if (flow.kind == TransferKind::multicast) {
    const program::Rectangle& rectangle = program_.rectangles[target];
    flow.tree = device::multicast_tree(device_, flow.noc, flow.issuer, rectangle.first,
                                       rectangle.receivers);
    int depth = 0;
    for (const device::Branch& branch : flow.tree) {
      flow.data_links.push_back(branch.link);
      depth = std::max(depth, branch.depth);
      if (device::port_of(branch.link) == device::Port::out)
        add_target(device::tile_of(branch.link), branch.depth);
    }
    // The request travels out like a flit, and the grant comes back like a credit.
    flow.reservation_cycles =
        device::whole_cycles(constants.multicast_setup_cycles +
                             (depth * (constants.hop_cycles + constants.credit_cycles)));
  } else {
    flow.outbound = device::route(device_, flow.noc, flow.issuer, target);
    add_target(target, std::ssize(flow.outbound) - 2);
    const auto& hops = flow.kind == TransferKind::read ? flow.replies.front() : flow.outbound;
    flow.data_links.resize(hops.size());
    std::ranges::transform(hops, flow.data_links.begin(), &device::Hop::link);
  }
  flow.reply_cycles = round_trip_cycles - flow.outbound_cycles;
  // Thousands of flows are kept, and a route has room for the longest.
  flow.outbound.shrink_to_fit();
  for (std::vector<device::Hop>& reply : flow.replies) reply.shrink_to_fit();
}

void Flows::set_memories(Flow& flow) const {
  const device::Constants& constants = device_.constants;
  const auto channel_at = [&](device::TileId tile) {
    const int channel = device_.dram_channel_at(device_.coord(tile));
    const auto per_chip = static_cast<std::uint32_t>(device_.dram_channels.size());
    return channel < 0 ? program::kNone : (device_.chip_index(tile) * per_chip) + channel;
  };
  const bool is_read = flow.kind == TransferKind::read;
  const device::TileId target = flow.targets.front();
  flow.source_channel = channel_at(flow.source());
  flow.sink_channel = channel_at(is_read ? flow.issuer : target);

  double source_rate = device::index_of(flow.noc) % 2 == 0 ? constants.l1_noc0_bytes_per_cycle
                                                           : constants.l1_noc1_bytes_per_cycle;
  if (flow.kind != TransferKind::multicast && target == flow.issuer) {
    source_rate = std::min(source_rate, constants.l1_total_bytes_per_cycle / 2);
  }
  if (flow.source_channel != program::kNone) source_rate = constants.dram_bytes_per_cycle;
  flow.source_cycles_per_flit = constants.flit_bytes / source_rate;
  if (flow.sink_channel != program::kNone) {
    flow.sink_cycles_per_flit = constants.flit_bytes / constants.dram_bytes_per_cycle;
  }

  const bool at_dram = channel_at(target) != program::kNone;
  const double read_cycles = at_dram ? constants.dram_read_cycles : constants.l1_read_cycles;
  const double write_cycles = at_dram ? constants.dram_write_cycles : constants.l1_write_cycles;
  flow.service_cycles = device::whole_cycles(is_read ? read_cycles : write_cycles);
  flow.request_cycles = at_dram ? constants.dram_request_cycles : constants.l1_request_cycles;
}

}  // namespace npe::detail::engine
