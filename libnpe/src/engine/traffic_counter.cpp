#include "engine/traffic_counter.hpp"

#include <algorithm>
#include <bit>

#include "engine/ideal_network.hpp"

namespace npe::detail::engine {
namespace {

template <class Item>
void move_to_end(std::vector<Item>& from, std::vector<Item>& to) {
  if (to.capacity() == 0) return to.swap(from);
  to.insert(to.end(), from.begin(), from.end());
  std::vector<Item>().swap(from);
}

}  // namespace

void TrafficCounter::reserve(std::span<const std::uint32_t> processors) {
  if (!count_traffic_ && !outcome_.has_details) return;
  std::size_t transfers = 0;
  for (const std::uint32_t id : processors)
    transfers += std::ranges::count_if(shared_.program.processors[id].steps,
                                       &program::Step::is<program::Transfer>);
  if (count_traffic_) delays_.reserve(transfers);
  if (outcome_.has_details) records_.reserve(transfers);
}

void TrafficCounter::add(const Flight& transfer, Cycle completed) {
  if (transfer.step.processor >= shared_.own_processors) return;
  const Flow& flow = shared_.flows[transfer.flow];
  ChipOutcome& chip = outcome_.chips[shared_.chip];
  chip.end = std::max(chip.end, completed);
  chip.last_data_arrival = std::max(chip.last_data_arrival, transfer.data_end);
  if (transfer.is_processors_own()) {
    ProcessorOutcome& issuer = outcome_.processors[transfer.step.processor];
    issuer.last_completion = completed;
    issuer.last_data_arrival = std::max(issuer.last_data_arrival, transfer.data_end);
  }
  if (!count_traffic_ && !outcome_.has_details) return;
  const Cycle idle = idle_cycles(flow, transfer, shared_.constants);
  const Cycle delay = std::max<Cycle>(0, completed - transfer.issued - idle);
  const double idle_stream = source_cycles(flow, transfer.packets);
  if (outcome_.has_details && transfer.is_listed) {
    records_.push_back({transfer.step, transfer.flow, transfer.leg, transfer.bytes,
                        transfer.packets.flits(), transfer.issued, transfer.data_start,
                        transfer.data_end, completed, delay, device::whole_cycles(idle_stream),
                        flow.data_flight_cycles()});
  }
  if (!count_traffic_) return;
  last_transfer_ = {0, shared_.completion_of(transfer), completed};
  users_.note(transfer.flow, transfer.step.processor);

  const auto stream =
      static_cast<double>(transfer.data_end - transfer.data_start - flow.data_flight_cycles());
  const auto flits = static_cast<double>(transfer.packets.flits());

  if (transfer.flow >= totals_.size()) {
    totals_.resize(transfer.flow + 1);
    flow_flits_.resize(transfer.flow + 1);
  }
  Totals& totals = totals_[transfer.flow];
  totals.bytes += transfer.bytes;
  totals.flits += transfer.packets.flits();
  totals.control_flits += transfer.posted ? 0 : transfer.packets.count;
  totals.offered_in_network += flits * std::max(1.0, stream / idle_stream);
  totals.offered_at_source += flits * (1 + (static_cast<double>(delay) / idle_stream));

  add_to_windows(transfer, device::whole_cycles(std::max(stream, idle_stream)));

  if (transfer.is_listed && transfer.is_processors_own()) delays_.push_back(delay);
}

// The run's length is not known beforehand, so the windows double whenever it outgrows them.
void TrafficCounter::lengthen_windows(Cycle least_cycles) {
  for (; window_cycles_ < least_cycles; window_cycles_ *= 2) {
    for (FlitsByWindow& flits : flow_flits_) {
      for (std::size_t i = 0; i < flits.size(); ++i)
        flits[i] = 2 * i < flits.size() ? flits[2 * i] + flits[(2 * i) + 1] : 0;
    }
  }
}

void TrafficCounter::add_to_windows(const Flight& flight, Cycle stream_cycles) {
  constexpr Cycle kWindows = std::tuple_size_v<FlitsByWindow>;
  const Cycle start = flight.data_start - shared_.own_start;
  const Cycle end = start + std::max<Cycle>(1, stream_cycles);
  lengthen_windows((end + kWindows - 1) / kWindows);
  const Cycle length = window_cycles_;
  const float rate = static_cast<float>(flight.packets.flits()) / static_cast<float>(end - start);
  for (Cycle window = start >> std::countr_zero<std::uint64_t>(length); window * length < end;
       ++window) {
    const Cycle cycles = std::min(end, (window + 1) * length) - std::max(start, window * length);
    flow_flits_[flight.flow][window] += rate * static_cast<float>(cycles);
  }
}

void TrafficCounter::spread(const Flow& flow, const Totals& totals) {
  for (const device::LinkId id : flow.data_links) {
    LinkCounters& link = outcome_.links[id];
    link.flits += totals.flits;
    link.offered_flits += device::port_of(id) == device::Port::in ? totals.offered_at_source
                                                                  : totals.offered_in_network;
    if (flow.kind == TransferKind::multicast) link.multicast_flits += totals.flits;
  }
  const auto add_control = [&](const std::vector<device::Hop>& path) {
    for (const device::Hop& hop : path) {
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
  if (flow.source_channel != program::kNone) {
    outcome_.channels[flow.source_channel].read_bytes += totals.bytes;
    outcome_.channels[flow.source_channel].offered_bytes += offered_bytes;
  }
  if (flow.sink_channel != program::kNone) {
    outcome_.channels[flow.sink_channel].written_bytes += totals.bytes;
    outcome_.channels[flow.sink_channel].offered_bytes += offered_bytes;
  }
}

std::uint32_t TrafficCounter::close() {
  const auto first_flow = static_cast<std::uint32_t>(outcome_.flow_links.size());
  if (first_flow == 0) outcome_.flow_links.reserve(totals_.size());
  for (std::uint32_t id = 0; id < totals_.size(); ++id) {
    spread(shared_.flows[id], totals_[id]);
    outcome_.flow_links.push_back(shared_.flows[id].data_links);
  }
  lengthen_windows(outcome_.window_cycles);
  if (!totals_.empty() && last_transfer_.end >= outcome_.last_transfer.end) {
    outcome_.last_transfer = last_transfer_;
    outcome_.last_transfer.by.flow += first_flow;
  }
  for (TransferRecord& record : records_) record.flow += first_flow;
  move_to_end(flow_flits_, outcome_.flow_flits);
  move_to_end(delays_, outcome_.delays);
  move_to_end(records_, outcome_.transfers);
  return first_flow;
}

}  // namespace npe::detail::engine
