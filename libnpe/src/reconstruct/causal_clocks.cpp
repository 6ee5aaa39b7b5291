#include "reconstruct/causal_clocks.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/graph/bellman_ford_shortest_paths.hpp>
#include <boost/graph/edge_list.hpp>

#include "trace/clocks.hpp"

namespace npe::detail::reconstruct {
namespace {

// For chips (a, b): offset[b] - offset[a] is at least this.
using Bounds = std::map<std::pair<int, int>, Cycle>;
using Offsets = std::map<int, Cycle>;

Bounds find_bounds(const trace::Trace& trace, const std::vector<SignalChannel>& channels,
                   Cycle flight_cycles) {
  Bounds bounds;
  for (const SignalChannel& channel : channels) {
    const trace::Stream& sender = trace.streams[channel.sender];
    const trace::Stream& waiter = trace.streams[channel.waiter];
    if (sender.chip == waiter.chip) continue;
    // Counting back from the end pairs each signal with the latest wait that it can belong to.
    const std::size_t used =
        std::min(channel.signals.size(), channel.share() * channel.waits.size());
    for (std::size_t back = 0; back < used; back += channel.share()) {
      const std::uint32_t signal = channel.signals[used - 1 - back];
      const std::uint32_t wait = channel.waits[channel.waits.size() - 1 - (back / channel.share())];
      const Cycle least = sender.events[signal].time + flight_cycles - end_of_wait(waiter, wait);
      Cycle& bound = bounds.try_emplace({sender.chip, waiter.chip}, least).first->second;
      bound = std::max(bound, least);
    }
  }
  return bounds;
}

// With signals both ways, the middle of what they allow; else as if the tightest wait had blocked.
Cycle best_difference(const Bounds& bounds, int from, int to) {
  const auto forward = bounds.find({from, to});
  const auto backward = bounds.find({to, from});
  if (backward == bounds.end()) return forward->second;
  if (forward == bounds.end()) return -backward->second;
  return (forward->second - backward->second) / 2;
}

// The chips that signals tie to `first`, with their offsets from it.
Offsets estimate(const Bounds& bounds, int first) {
  Offsets offsets{{first, 0}};
  for (std::size_t known = 0; known != offsets.size();) {
    known = offsets.size();
    for (const auto& [chips, bound] : bounds) {
      for (const auto& [from, to] : {chips, std::pair(chips.second, chips.first)}) {
        if (!offsets.contains(from)) continue;
        offsets.try_emplace(to, offsets[from] + best_difference(bounds, from, to));
      }
    }
  }
  return offsets;
}

// Raises offsets until every bound holds: a longest path, so a shortest one of the negated values.
// False if the bounds contradict each other.
bool satisfy(const Bounds& bounds, Offsets& offsets) {
  std::vector<std::pair<int, int>> pairs;
  std::vector<Cycle> weights;
  for (const auto& [chips, bound] : bounds) {
    if (!offsets.contains(chips.first)) continue;
    pairs.push_back(chips);
    weights.push_back(-bound);
  }
  const boost::edge_list graph(pairs.begin(), pairs.end());
  for (auto& [chip, offset] : offsets) offset = -offset;
  const bool holds = boost::bellman_ford_shortest_paths(
      graph, offsets.size(),
      boost::make_iterator_property_map(weights.begin(), boost::get(boost::edge_index, graph)),
      boost::dummy_property_map(), boost::make_assoc_property_map(offsets), std::plus(),
      std::less(), boost::default_bellman_visitor());
  for (auto& [chip, offset] : offsets) offset = -offset;
  return holds;
}

}  // namespace

void align_by_signals(trace::Trace& trace, const std::vector<SignalChannel>& channels,
                      Cycle flight_cycles) {
  const Bounds bounds = find_bounds(trace, channels, flight_cycles);
  const auto spans = trace::chip_spans(trace);
  Offsets all;
  for (const auto& [chip, span] : spans) {
    if (all.contains(chip)) continue;
    Offsets group = estimate(bounds, chip);
    if (group.size() < 2 || !satisfy(bounds, group)) continue;
    const Cycle earliest =
        std::ranges::min_element(group, {}, &Offsets::value_type::second)->second;
    std::vector<std::string> starts;
    for (const auto& [member, offset] : group) {
      all[member] = offset - earliest;
      starts.push_back(fmt::format("chip {} at {}", member, offset - earliest));
    }
    trace.warnings.add("clocks-aligned", [&] {
      return fmt::format(
          "the chips' clocks were not synchronised, so their offsets are estimated from the order "
          "of their semaphore increments: {}. Capture with TT_METAL_PROFILER_SYNC=1 for exact "
          "times",
          fmt::join(starts, ", "));
    });
  }
  for (trace::Stream& stream : trace.streams) {
    if (all.contains(stream.chip)) trace::shift(stream, all[stream.chip]);
  }
  if (estimate(bounds, spans.begin()->first).size() == spans.size() && !all.empty()) return;
  trace.warnings.add("clocks-unaligned", [] {
    return "the chips' clocks were not synchronised, and no semaphores connect all of them, so "
           "they are assumed to start together. Each chip's own time is exact. Capture with "
           "TT_METAL_PROFILER_SYNC=1 to see their true order";
  });
}

}  // namespace npe::detail::reconstruct
