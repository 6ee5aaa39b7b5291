#include "trace/mean_trace.hpp"

#include <cmath>

#include "support/median.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::trace {
namespace {

// A flush's detail is its cost, which the times around it bound.
bool is_same_record(const Event& one, const Event& other) {
  const auto fields = [](const Event& event) {
    return std::tie(event.action, event.bytes, event.remote, event.corner, event.noc, event.vc,
                    event.posted);
  };
  return fields(one) == fields(other) &&
         (one.detail == other.detail || one.action == Action::profiler_flush);
}

bool has_same_records(const Trace& one, const Trace& other) {
  const auto is_same_stream = [](const Stream& a, const Stream& b) {
    return a.chip == b.chip && a.core == b.core && a.proc == b.proc &&
           std::ranges::equal(a.events, b.events, is_same_record);
  };
  const auto kind_of_span = [](const auto& entry) {
    return std::pair(entry.first, entry.second.busy_cycles.has_value());
  };
  return one.zone_names == other.zone_names && one.fabric_sends == other.fabric_sends &&
         std::ranges::equal(one.compute_spans, other.compute_spans, {}, kind_of_span,
                            kind_of_span) &&
         std::ranges::equal(one.streams, other.streams, is_same_stream);
}

// With each time of a trace, and the same time of one that has the same records.
template <class SomeTrace, class Visit>
void for_each_time(SomeTrace& one, const Trace& other, const Visit& visit) {
  for (std::size_t i = 0; i < one.streams.size(); ++i) {
    auto event = other.streams[i].events.begin();
    for (auto& own : one.streams[i].events) visit(own.time, (event++)->time);
  }
  auto entry = other.compute_spans.begin();
  for (auto& [place, own] : one.compute_spans) {
    const ComputeSpan& span = (entry++)->second;
    visit(own.start, span.start);
    visit(own.end, span.end);
    if (own.busy_cycles) visit(*own.busy_cycles, span.busy_cycles.value_or(0));
  }
}

}  // namespace

bool MeanTrace::add_if_alike(const Trace& trace) {
  // Unrelated clocks are aligned by the order of the signals, which is each call's own.
  if (!first_.chips_share_clock || !trace.chips_share_clock || !has_same_records(first_, trace))
    return false;
  Cycle first_end = 0;
  Cycle own_end = 0;
  Cycle most_apart = 0;
  std::size_t times = 0;
  for_each_time(first_, trace, [&](Cycle first, Cycle own) {
    first_end = std::max(first_end, first);
    own_end = std::max(own_end, own);
    most_apart = std::max(most_apart, std::abs(own - first));
    ++times;
  });
  const Cycle jitter_cycles =
      std::max(threshold::kJitterCycles, share_of(first_end, threshold::kAlikeRecordShare));
  if (most_apart > jitter_cycles ||
      std::abs(own_end - first_end) > share_of(first_end, threshold::kAlikeTimeShare))
    return false;
  later_cycles_.resize(times);
  auto sum = later_cycles_.begin();
  for_each_time(first_, trace, [&](Cycle first, Cycle own) { *sum++ += own - first; });
  ++count_;
  return true;
}

Trace MeanTrace::take() && {
  if (count_ == 1) return std::move(first_);
  auto sum = later_cycles_.begin();
  // Halves always go up, or two records could change places.
  for_each_time(first_, first_, [&](Cycle& time, Cycle /*same*/) {
    time += static_cast<Cycle>(
        std::floor((static_cast<double>(*sum++) / static_cast<double>(count_)) + 0.5));
  });
  for (Stream& stream : first_.streams) {
    for (std::size_t i = 0; i + 1 < stream.events.size(); ++i) {
      Event& event = stream.events[i];
      if (event.action == Action::profiler_flush)
        event.detail = std::min<Cycle>(event.detail, stream.events[i + 1].time - event.time);
    }
  }
  return std::move(first_);
}

}  // namespace npe::detail::trace
