#include "trace/clocks.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <span>

namespace npe::detail::trace {
namespace {

constexpr Cycle kImplausibleCycles = 1'000'000'000;

Cycle start_of(const Stream& stream) { return stream.events.front().time; }
Cycle end_of(const Stream& stream) { return stream.events.back().time; }

// The upper median, so that of two processors the older is the stale one.
Cycle median_of(std::span<const Stream> streams, Cycle (*time)(const Stream&)) {
  std::vector<Cycle> times(streams.size());
  std::ranges::transform(streams, times.begin(), time);
  const auto middle = times.begin() + (std::ssize(times) / 2);
  std::ranges::nth_element(times, middle);
  return *middle;
}

// A column's clock is offset when all its cores, and more than one, are off by the same amount.
void rebase_if_offset(std::span<Stream> column, Cycle chip_start, Trace& trace) {
  const Cycle column_start = median_of(column, start_of);
  const bool together = std::ranges::all_of(column, [&](const Stream& stream) {
    return std::abs(start_of(stream) - column_start) < kImplausibleCycles;
  });
  const Cycle offset = column_start - chip_start;
  if (std::abs(offset) < kImplausibleCycles || !together ||
      column.front().core == column.back().core) {
    return;
  }
  for (Stream& stream : column) shift(stream, -offset);
  trace.warnings.add("clock-offset", [&] {
    return fmt::format(
        "the clock of column {} on chip {} is off by {} cycles; its cores were moved to start "
        "with the others, so their start times are estimates. Resetting the card may cure it",
        column.front().core.x, column.front().chip, offset);
  });
}

void drop_stale_events(Stream& stream, Span usual, Trace& trace) {
  const auto dropped = std::erase_if(stream.events, [&](const Event& event) {
    return event.time <= usual.first - kImplausibleCycles ||
           event.time >= usual.last + kImplausibleCycles;
  });
  if (dropped == 0) return;
  trace.warnings.add("stale-core", [&] {
    return fmt::format(
        "{} has {} records 1e9 cycles or more from the rest, probably from an earlier run; they "
        "are left out. Reset the card and capture again to be rid of them",
        describe(stream), dropped);
  });
}

// Calls `visit` on each run of neighbouring streams with the same key.
template <class Key, class Visit>
void for_each_run(std::span<Stream> streams, const Key& key, const Visit& visit) {
  for (auto first = streams.begin(); first != streams.end();) {
    const auto last = std::find_if(first, streams.end(),
                                   [&](const Stream& other) { return key(other) != key(*first); });
    visit(std::span<Stream>(first, last));
    first = last;
  }
}

}  // namespace

void shift(Stream& stream, Cycle cycles) {
  for (Event& event : stream.events) event.time += cycles;
}

std::map<int, Span> chip_spans(const Trace& trace) {
  std::map<int, Span> spans;
  for (const Stream& stream : trace.streams) {
    Span& span = spans[stream.chip];
    span = {std::min(span.first, start_of(stream)), std::max(span.last, end_of(stream))};
  }
  return spans;
}

void set_aside_bad_clocks(Trace& trace) {
  const auto chip_of = [](const Stream& stream) { return stream.chip; };
  const auto column_of = [](const Stream& stream) { return stream.core.x; };
  for_each_run(trace.streams, chip_of, [&](std::span<Stream> chip) {
    const Cycle start = median_of(chip, start_of);
    for_each_run(chip, column_of,
                 [&](std::span<Stream> column) { rebase_if_offset(column, start, trace); });
    // A processor that starts with the others may run for as long as it likes.
    const Span usual{median_of(chip, start_of), median_of(chip, end_of)};
    for (Stream& stream : chip) {
      if (std::abs(start_of(stream) - usual.first) >= kImplausibleCycles) {
        drop_stale_events(stream, usual, trace);
      }
    }
  });
  std::erase_if(trace.streams, [](const Stream& stream) { return stream.events.empty(); });
}

void align_chips(Trace& trace, bool clocks_synced) {
  const auto spans = chip_spans(trace);
  Cycle first_start = INT64_MAX;
  Cycle last_start = INT64_MIN;
  Cycle first_end = INT64_MAX;
  for (const auto& [chip, span] : spans) {
    trace.first_timestamps[chip] = span.first;
    first_start = std::min(first_start, span.first);
    last_start = std::max(last_start, span.first);
    first_end = std::min(first_end, span.last);
  }
  // Free-running counters would hardly overlap by chance, unless each file was made to start at 0.
  const bool overlap = last_start <= first_end && last_start > 0;
  const bool plausible = last_start - first_start < kImplausibleCycles;
  trace.chips_share_clock = spans.size() == 1 || overlap || (clocks_synced && plausible);
  for (Stream& stream : trace.streams) {
    shift(stream, -(trace.chips_share_clock ? first_start : spans.at(stream.chip).first));
  }
}

}  // namespace npe::detail::trace
