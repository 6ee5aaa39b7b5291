#include "engine/ledger.hpp"

#include <algorithm>

#include "engine/ideal_network.hpp"

namespace npe::detail {

void Ledger::add(const Transfer& transfer, Cycle completed) {
  const Flow& flow = world_.flows[transfer.flow];
  ChipOutcome& chip = outcome_.chips[world_.device.chip_index(flow.issuer)];
  chip.end = std::max(chip.end, completed);
  chip.last_data_arrival = std::max(chip.last_data_arrival, transfer.data_end);
  if (transfer.is_processors_own()) chip.own_end = std::max(chip.own_end, completed);
  if (!count_traffic_) return;

  const Cycle idle = idle_cycles(flow, transfer, world_.constants);
  const Cycle delay = std::max<Cycle>(0, completed - transfer.issued - idle);
  const double idle_stream = source_cycles(flow, transfer.packets);
  const auto stream =
      static_cast<double>(transfer.data_end - transfer.data_start - flow.data_flight_cycles());
  const auto flits = static_cast<double>(transfer.packets.flits());

  if (transfer.flow >= totals_.size()) totals_.resize(transfer.flow + 1);
  Totals& totals = totals_[transfer.flow];
  totals.bytes += transfer.bytes;
  totals.flits += transfer.packets.flits();
  totals.control_flits += transfer.posted ? 0 : transfer.packets.count;
  totals.offered_in_network += flits * std::max(1.0, stream / idle_stream);
  totals.offered_at_source += flits * (1 + (static_cast<double>(delay) / idle_stream));

  if (transfer.is_processors_own()) {
    outcome_.delays.push_back(delay);
    outcome_.idle_transfer_cycles += idle;
  }
  if (keep_transfers_) {
    outcome_.transfers.push_back({transfer.processor, transfer.step, transfer.flow, transfer.leg,
                                  transfer.bytes, transfer.packets.flits(), transfer.issued,
                                  transfer.data_start, transfer.data_end, completed, delay,
                                  whole_cycles(idle_stream), flow.data_flight_cycles()});
  }
}

void Ledger::spread(const Flow& flow, const Totals& totals) {
  for (const LinkId id : flow.data_links) {
    LinkCounters& link = outcome_.links[id];
    link.flits += totals.flits;
    link.offered_flits +=
        port_of(id) == Port::in ? totals.offered_at_source : totals.offered_in_network;
    if (flow.kind == TransferKind::multicast) link.multicast_flits += totals.flits;
  }
  const auto add_control = [&](const std::vector<Hop>& path) {
    for (const Hop& hop : path) {
      outcome_.links[hop.link].flits += totals.control_flits;
      outcome_.links[hop.link].offered_flits += static_cast<double>(totals.control_flits);
    }
  };
  if (flow.kind == TransferKind::read) {
    add_control(flow.outbound);
  } else {
    std::ranges::for_each(flow.replies, add_control);
  }

  const double offered_bytes = static_cast<double>(totals.bytes) * totals.offered_at_source /
                               static_cast<double>(totals.flits);
  if (flow.source_channel != kNone) {
    outcome_.channels[flow.source_channel].read_bytes += totals.bytes;
    outcome_.channels[flow.source_channel].offered_bytes += offered_bytes;
  }
  if (flow.sink_channel != kNone) {
    outcome_.channels[flow.sink_channel].written_bytes += totals.bytes;
    outcome_.channels[flow.sink_channel].offered_bytes += offered_bytes;
  }
}

void Ledger::close() {
  outcome_.links.resize(world_.link_count());
  outcome_.channels.resize(world_.channel_count());
  for (std::uint32_t id = 0; id < totals_.size(); ++id) {
    spread(world_.flows[id], totals_[id]);
    if (keep_transfers_) outcome_.flow_links.push_back(world_.flows[id].data_links);
  }
  for (ChipOutcome& chip : outcome_.chips) {
    chip.end = std::max(chip.end, chip.own_end);
    outcome_.end = std::max(outcome_.end, chip.end);
  }
}

}  // namespace npe::detail
