#include "trace/normalise.hpp"

#include <algorithm>
#include <tuple>

#include "npe/error.hpp"
#include "trace/clocks.hpp"
#include "trace/early_fabric.hpp"
#include "trace/endpoints.hpp"
#include "trace/flushes.hpp"
#include "trace/health.hpp"

namespace npe::detail::trace {
namespace {

auto identity(const Stream& stream) { return std::tie(stream.chip, stream.core, stream.proc); }

void merge_streams(Trace& trace) {
  if (std::ranges::adjacent_find(trace.streams, std::greater_equal(), identity) ==
      trace.streams.end())
    return;
  std::ranges::stable_sort(trace.streams, {}, identity);
  std::vector<Stream> merged;
  for (Stream& stream : trace.streams) {
    if (merged.empty() || identity(merged.back()) != identity(stream)) {
      merged.push_back(std::move(stream));
    } else {
      auto& events = merged.back().events;
      events.insert(events.end(), stream.events.begin(), stream.events.end());
    }
  }
  trace.streams = std::move(merged);
}

// The file's order breaks ties, except that a kernel's own markers enclose all else.
void sort_events(Stream& stream, const std::vector<std::string>& zone_names) {
  const auto order = [&](const Event& event) {
    const bool is_zone = event.action == Action::zone_begin || event.action == Action::zone_end;
    if (!is_zone || !zone_names[event.detail].ends_with("-KERNEL")) return std::pair(event.time, 0);
    return std::pair(event.time, event.action == Action::zone_begin ? -1 : 1);
  };
  const auto is_before = [&](const Event& one, const Event& other) {
    return one.time == other.time ? order(one) < order(other) : one.time < other.time;
  };
  if (!std::ranges::is_sorted(stream.events, is_before))
    std::ranges::stable_sort(stream.events, is_before);
}

// The oldest profiler repeats a kernel's first record after each flush of its buffer.
void drop_repeated_kernel_start(Stream& stream) {
  auto& events = stream.events;
  const Event& first = events.front();
  if (first.action != Action::zone_begin) return;
  const auto differs = std::find_if(events.begin() + 1, events.end(), [&](const Event& event) {
    return event.action != first.action || event.detail != first.detail || event.time != first.time;
  });
  events.erase(events.begin() + 1, differs);
}

}  // namespace

void normalise(Trace& trace, const device::Device& device, const NormaliseOptions& options) {
  if (trace.streams.empty()) {
    throw InputError(fmt::format("{}: the trace has no events", trace.files.front()));
  }
  merge_streams(trace);
  for (Stream& stream : trace.streams) {
    sort_events(stream, trace.zone_names);
    drop_repeated_kernel_start(stream);
    if (stream.early_fabric_dialect) repair_early_fabric(trace, stream, device);
    resolve_endpoints(trace, stream, device);
  }
  set_aside_bad_clocks(trace);
  align_chips(trace, options.clocks_synced);
  mark_flushes(trace);
  check_for_lost_events(trace);
  check_health(trace, device, options);
}

}  // namespace npe::detail::trace
