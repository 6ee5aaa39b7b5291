#include "engine/traffic_counter.hpp"

#include <algorithm>
#include <bit>

#include "engine/ideal_network.hpp"

namespace npe::detail {

void TrafficCounter::add(const Flight& transfer, Cycle completed) {
  const Flow& flow = shared_.flows[transfer.flow];
  ChipOutcome& chip = outcome_.chips[shared_.device.chip_index(flow.issuer)];
  chip.end = std::max(chip.end, completed);
  chip.last_data_arrival = std::max(chip.last_data_arrival, transfer.data_end);
  ProcessorOutcome& issuer = outcome_.processors[transfer.step.processor];
  if (transfer.is_processors_own()) {
    issuer.last_completion = completed;
    issuer.last_data_arrival = std::max(issuer.last_data_arrival, transfer.data_end);
  }
  if (!count_traffic_) return;
  outcome_.last_transfer = {0, shared_.completion_of(transfer), completed};
  sharing_.note_use(transfer.flow, transfer.step.processor);

  const Cycle idle = idle_cycles(flow, transfer, shared_.constants);
  const Cycle delay = std::max<Cycle>(0, completed - transfer.issued - idle);
  const double idle_stream = source_cycles(flow, transfer.packets);
  const auto stream =
      static_cast<double>(transfer.data_end - transfer.data_start - flow.data_flight_cycles());
  const auto flits = static_cast<double>(transfer.packets.flits());

  if (transfer.flow >= totals_.size()) {
    totals_.resize(transfer.flow + 1);
    outcome_.flow_flits.resize(transfer.flow + 1);
  }
  Totals& totals = totals_[transfer.flow];
  totals.bytes += transfer.bytes;
  totals.flits += transfer.packets.flits();
  totals.control_flits += transfer.posted ? 0 : transfer.packets.count;
  totals.offered_in_network += flits * std::max(1.0, stream / idle_stream);
  totals.offered_at_source += flits * (1 + (static_cast<double>(delay) / idle_stream));

  add_to_windows(transfer, whole_cycles(std::max(stream, idle_stream)));

  if (!transfer.is_listed) return;
  if (transfer.is_processors_own()) outcome_.delays.push_back(delay);
  if (outcome_.has_details) {
    outcome_.transfers.push_back({transfer.step, transfer.flow, transfer.leg, transfer.bytes,
                                  transfer.packets.flits(), transfer.issued, transfer.data_start,
                                  transfer.data_end, completed, delay, whole_cycles(idle_stream),
                                  flow.data_flight_cycles()});
  }
}

// The run's length is not known beforehand, so the windows double whenever it outgrows them.
void TrafficCounter::add_to_windows(const Flight& flight, Cycle stream_cycles) {
  constexpr std::size_t kWindows = std::tuple_size_v<FlitsByWindow>;
  const Cycle start = flight.data_start;
  const Cycle end = start + std::max<Cycle>(1, stream_cycles);
  Cycle& length = outcome_.window_cycles;
  for (; end > length * Cycle{kWindows}; length *= 2) {
    for (FlitsByWindow& flits : outcome_.flow_flits) {
      for (std::size_t i = 0; i < kWindows; ++i)
        flits[i] = 2 * i < kWindows ? flits[2 * i] + flits[(2 * i) + 1] : 0;
    }
  }
  const float rate = static_cast<float>(flight.packets.flits()) / static_cast<float>(end - start);
  for (Cycle window = start >> std::countr_zero<std::uint64_t>(length); window * length < end;
       ++window) {
    const Cycle cycles = std::min(end, (window + 1) * length) - std::max(start, window * length);
    outcome_.flow_flits[flight.flow][window] += rate * static_cast<float>(cycles);
  }
}

void TrafficCounter::spread(const Flow& flow, const Totals& totals) {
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

void TrafficCounter::close() {
  if (count_traffic_) {
    outcome_.links.resize(shared_.link_count());
    outcome_.channels.resize(shared_.channel_count());
  }
  for (std::uint32_t id = 0; id < totals_.size(); ++id) {
    spread(shared_.flows[id], totals_[id]);
    outcome_.flow_links.push_back(shared_.flows.take_data_links(id));
  }
  // Controllers, where the model has them, know better.
  const double cycles_per_byte =
      (1 - shared_.constants.dram_refresh_share()) / shared_.constants.dram_bytes_per_cycle;
  for (ChannelCounters& channel : outcome_.channels) {
    channel.times = {static_cast<double>(channel.read_bytes) * cycles_per_byte,
                     static_cast<double>(channel.written_bytes) * cycles_per_byte};
  }
  const std::vector<bool> contended = sharing_.find_contended();
  for (std::size_t i = 0; i < contended.size(); ++i) {
    ProcessorOutcome& processor = outcome_.processors[i];
    processor.is_contended = contended[i];
    Cycle& own_end =
        outcome_.chips[shared_.device.chip_index(shared_.program.processors[i].tile)].own_end;
    own_end = std::max({own_end, processor.end, processor.last_completion});
  }
  for (ChipOutcome& chip : outcome_.chips) {
    chip.end = std::max(chip.end, chip.own_end);
    outcome_.end = std::max(outcome_.end, chip.end);
  }
}

}  // namespace npe::detail
