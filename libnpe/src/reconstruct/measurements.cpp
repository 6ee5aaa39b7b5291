#include "reconstruct/measurements.hpp"

#include <algorithm>

#include "npe/error.hpp"

namespace npe::detail::reconstruct {
namespace {

// An end closes the zones that are open inside it, and the last record closes the rest.
void add_zone_cycles(const trace::Stream& stream, std::vector<const trace::Event*>& open,
                     std::vector<Cycle>& zone_cycles) {
  const auto close = [&](Cycle time) {
    const trace::Event& begin = *open.back();
    open.pop_back();
    zone_cycles[begin.detail] += time - begin.time;
    return begin.detail;
  };
  for (const trace::Event& event : stream.events) {
    if (event.action == trace::Action::zone_begin) open.push_back(&event);
    while (event.action == trace::Action::zone_end && close(event.time) != event.detail) {
    }
  }
  while (!open.empty()) close(stream.events.back().time);
}

}  // namespace

Measurements measurements_of(const trace::Trace& trace) {
  Measurements own{{}, {}, std::vector<Cycle>(trace.zone_names.size()), trace.first_timestamps};
  std::vector<const trace::Event*> open_zones;
  own.streams.reserve(trace.streams.size());
  for (const trace::Stream& stream : trace.streams) {
    own.streams.push_back({stream.events.front().time, stream.events.back().time});
    add_zone_cycles(stream, open_zones, own.zone_cycles);
  }
  own.compute_threads.reserve(trace.compute_spans.size());
  for (const auto& [place, span] : trace.compute_spans)
    own.compute_threads.emplace_back(place, trace::Span{span.start, span.end});
  return own;
}

Cycle measured_cycles_of(const Measurements& own, const program::Program& program) {
  Cycle cycles = std::max<Cycle>(0, std::ranges::max(own.streams, {}, &trace::Span::last).last);
  for (const auto& [place, span] : own.compute_threads) {
    if (!program.is_open_loop && program.device().contains(place.second))
      cycles = std::max(cycles, span.last);
  }
  return cycles;
}

void replace_measurements(const Measurements& own, const program::Program& program,
                          Evidence& evidence) {
  evidence.first_timestamps = own.first_timestamps;
  if (!evidence.measured_cycles) return;  // The times are a simulator's.
  evidence.measured_cycles = measured_cycles_of(own, program);
  evidence.zone_cycles = own.zone_cycles;
  for (std::size_t i = 0; i < evidence.processors.size(); ++i) {
    ProcessorEvidence& processor = evidence.processors[i];
    if (!processor.measured_end) continue;
    const device::TileId tile = program.processors[i].tile;
    const Measurements::Place place(program.chip_of(tile), program.device().coord(tile));
    const trace::Span span =
        i < own.streams.size()
            ? own.streams[i]
            : std::ranges::lower_bound(
                  own.compute_threads, place, {}, [](const auto& threads) { return threads.first; })
                  ->second;
    processor.measured_end = span.last;
    processor.later_start_cycles = span.first - program.processors[i].start;
  }
}

// A time between two records, such as the end of an inferred wait, moves with the earlier one.
void replace_recorded_times(const trace::Trace& own,
                            const std::vector<std::vector<Cycle>>& old_times, Evidence& evidence) {
  const auto is_as_long = [](const trace::Stream& stream, const std::vector<Cycle>& times) {
    return stream.events.size() == times.size();
  };
  if (!std::ranges::equal(own.streams, old_times, is_as_long))
    throw InputError(own.files.front() + ": the file changed while it was being analysed");
  for (std::size_t i = 0; i < old_times.size(); ++i) {
    const std::vector<Cycle>& old = old_times[i];
    const std::vector<trace::Event>& events = own.streams[i].events;
    const auto moved = [&](Cycle time) {
      const std::size_t next = std::upper_bound(old.begin() + 1, old.end(), time) - old.begin();
      const Cycle shifted = time + events[next - 1].time - old[next - 1];
      return next < events.size() ? std::min(shifted, events[next].time) : shifted;
    };
    for (program::StepTimes& times : evidence.processors[i].recorded)
      times = {moved(times.entered), moved(times.left)};
  }
}

}  // namespace npe::detail::reconstruct
