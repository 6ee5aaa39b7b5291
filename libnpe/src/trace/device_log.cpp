#include "trace/device_log.hpp"

#include <algorithm>
#include <span>

#include "support/thresholds.hpp"
#include "trace/clocks.hpp"
#include "trace/raw_event.hpp"

namespace npe::detail::trace {
namespace {

// Kernels name workers by translated coordinates, which count the live lines in order.
std::optional<int> physical_line(int translated, int start_translated, int start,
                                 const std::vector<int>& live, const std::vector<int>& all) {
  const auto index_in = [](const std::vector<int>& lines, int line) {
    return std::ranges::lower_bound(lines, line) - lines.begin();
  };
  const auto steps = translated > all.back()
                         ? translated - start_translated
                         : index_in(all, translated) - index_in(all, start_translated);
  const auto index = index_in(live, start) + steps;
  return index >= 0 && index < std::ssize(live) ? std::optional(live[index]) : std::nullopt;
}

struct WorkerLines {
  explicit WorkerLines(const device::Device& device)
      : live_columns(device.worker_columns()),
        live_rows(device.worker_rows()),
        all_columns(device.unharvested().worker_columns()),
        all_rows(device.unharvested().worker_rows()) {}

  std::vector<int> live_columns;
  std::vector<int> live_rows;
  std::vector<int> all_columns;
  std::vector<int> all_rows;
};

void complete(Event& event, RawEvent raw, const WorkerLines& lines) {
  event.posted |= raw.posted && !is_read(event.action);
  if (event.action != Action::semaphore_multicast || event.corner.present()) return;
  const auto x = physical_line(raw.corner.x, raw.remote.x, event.remote.x, lines.live_columns,
                               lines.all_columns);
  const auto y =
      physical_line(raw.corner.y, raw.remote.y, event.remote.y, lines.live_rows, lines.all_rows);
  if (x && y) event.corner = PackedCoord::from({*x, *y});
}

std::span<const LoggedKernel> kernels_of(const DeviceLog& log, const OpFiles& op, int chip) {
  const auto file = std::ranges::find(op.files, chip, &OpFile::chip);
  if (file == op.files.end()) return {};
  const auto run = log.runs.find({chip, file->run_host_id.value_or(0), op.metal_trace_id});
  return run == log.runs.end() ? std::span<const LoggedKernel>() : run->second;
}

// A log that an earlier run left has the same ids, but other times.
const LoggedKernel* same_kernel(std::span<const LoggedKernel> kernels, const Stream& stream) {
  const std::pair<Coord, std::string_view> place(stream.core, stream.proc);
  const auto kernel = std::ranges::lower_bound(kernels, place, {}, &LoggedKernel::place);
  if (kernel == kernels.end() || kernel->place() != place) return nullptr;
  const auto [first, last] = std::ranges::minmax(stream.events, {}, &Event::time);
  const bool is_as_long =
      kernel->start < kernel->end &&
      std::abs(kernel->end - kernel->start - (last.time - first.time)) <= threshold::kJitterCycles;
  return is_as_long ? &*kernel : nullptr;
}

}  // namespace

void DeviceLog::complete_events(const OpFiles& op, const device::Device& device,
                                Trace& trace) const {
  trace.warnings.merge(warnings);
  trace.is_from_simulator = clock_mhz == 0;
  std::optional<int> chip;
  std::span<const LoggedKernel> kernels;
  std::optional<WorkerLines> lines;
  for (Stream& stream : trace.streams) {
    if (std::exchange(chip, stream.chip) != stream.chip) {
      kernels = kernels_of(*this, op, stream.chip);
      if (std::ranges::all_of(kernels, [](const auto& one) { return one.events.empty(); }))
        kernels = {};
    }
    const LoggedKernel* kernel = same_kernel(kernels, stream);
    if (kernel == nullptr || kernel->events.empty()) continue;
    if (!lines) lines.emplace(device);
    const Cycle offset = kernel->start - std::ranges::min(stream.events, {}, &Event::time).time;
    for (Event& event : stream.events) {
      const Cycle time = event.time + offset;
      const auto next = std::ranges::upper_bound(kernel->events, std::pair(time, UINT64_MAX));
      if (next != kernel->events.begin() && std::prev(next)->first == time)
        complete(event, RawEvent::unpack(std::prev(next)->second), *lines);
    }
  }
}

void DeviceLog::add_compute_spans(const OpFiles& op, Trace& trace) const {
  std::map<int, Cycle> offsets;  // By chip, from the log's time to the trace's.
  for (const Stream& stream : trace.streams) {
    if (offsets.contains(stream.chip)) continue;
    if (const LoggedKernel* kernel = same_kernel(kernels_of(*this, op, stream.chip), stream))
      offsets.emplace(stream.chip, stream.events.front().time - kernel->start);
  }
  for (const auto& [chip, offset] : offsets) {
    std::map<Coord, std::vector<const LoggedKernel*>> threads;
    for (const LoggedKernel& kernel : kernels_of(*this, op, chip)) {
      if (kernel.proc.starts_with("TRISC") && kernel.start < kernel.end)
        threads[kernel.core].push_back(&kernel);
    }
    for (const auto& [core, kernels] : threads) {
      ComputeSpan span{device::kMaxCycles, 0, std::nullopt};
      std::optional<Cycle> waiting_cycles;
      for (const LoggedKernel* kernel : kernels) {
        span.start = std::clamp<Cycle>(kernel->start + offset, 0, span.start);
        span.end = std::clamp<Cycle>(kernel->end + offset, span.end, device::kMaxCycles);
        if (kernel->waiting_cycles)
          waiting_cycles =
              waiting_cycles.value_or(0) + std::min(*kernel->waiting_cycles, device::kMaxCycles);
      }
      // Unpacking and packing are separate threads, whose waits can overlap.
      if (waiting_cycles && *waiting_cycles < span.end - span.start)
        span.busy_cycles = span.end - span.start - *waiting_cycles;
      trace.compute_spans[{chip, core}] = span;
    }
  }
}

void add_reported_spans(const OpFiles& op, double clock_ghz, Trace& trace) {
  if (!trace.compute_spans.empty()) return;
  const auto cycles_of = [&](double ns) {
    return device::whole_cycles(
        std::clamp(ns * clock_ghz, 0.0, static_cast<double>(device::kMaxCycles)));
  };
  for (const auto& [chip, span] : chip_spans(trace)) {
    const auto file = std::ranges::find(op.files, chip, &OpFile::chip);
    if (file == op.files.end()) continue;
    const auto& durations = file->durations;
    if (!durations) continue;
    const Cycle compute_cycles = cycles_of(durations->compute_ns);
    const Cycle end = span.first + std::max(compute_cycles, cycles_of(durations->kernel_ns));
    if (end <= span.last + threshold::kPromptCycles || compute_cycles <= span.last - span.first)
      continue;
    // The report does not say on which core, so it is the one whose data moves longest.
    const Stream& last =
        *std::ranges::max_element(trace.streams, {}, [&, &own = chip](const Stream& one) {
          return one.chip == own ? one.events.back().time : -1;
        });
    trace.compute_spans[{chip, last.core}] = {end - compute_cycles, end, std::nullopt};
  }
}

}  // namespace npe::detail::trace
