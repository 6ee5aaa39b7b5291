#include "analysis/call_group.hpp"

#include "reconstruct/reconstruct.hpp"
#include "reconstruct/simulator_times.hpp"
#include "support/parallel.hpp"

namespace npe::detail::analysis {
namespace {

// A run's calls have one set of side files, but each shows for itself what is harvested.
bool is_same_chip(const device::Device& one, const device::Device& other) {
  return one.name == other.name && one.harvested_rows == other.harvested_rows &&
         one.harvested_columns == other.harvested_columns &&
         one.harvested_dram_channels == other.harvested_dram_channels;
}

}  // namespace

CallGroup::CallGroup(const Loader& loader, std::span<const trace::OpFiles* const> calls,
                     Replay replay, const RunOptions& options, const Control& control)
    : loader_(loader), replay_(replay), options_(options), calls_(calls.size()) {
  const auto threads = static_cast<std::size_t>(thread_count(control.jobs));
  const Control reading{control.jobs, [&](double /*share_done*/) { control.report(); }};
  // They are read side by side and added in order, so the sets do not depend on the threads.
  for (std::size_t first = 0; first < calls.size(); first += threads) {
    std::vector<std::optional<LoadedTrace>> traces(std::min(threads, calls.size() - first));
    run_parallel(traces.size(), reading, [&](std::size_t i, const Control& own) {
      try {
        traces[i] = loader.read_trace(*calls[first + i], own);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): loading it by itself reports it.
      }
    });
    for (std::size_t i = 0; i < traces.size(); ++i) {
      if (std::optional<LoadedTrace>& loaded = traces[i])
        add(std::move(*loaded), calls_[first + i]);
    }
  }
}

void CallGroup::add(LoadedTrace loaded, Call& call) {
  trace::Trace& trace = loaded.trace;
  call.label = loaded.label;
  call.warnings = trace.warnings;
  call.measured = reconstruct::measurements_of(trace);
  for (AlikeCalls& alike : sets_) {
    const bool is_alike =
        alike.mean && is_same_chip(alike.first.system.device, loaded.system.device) &&
        reconstruct::starts_at_reset(alike.mean->first()) == reconstruct::starts_at_reset(trace) &&
        alike.mean->add_if_alike(trace);
    if (!is_alike) continue;
    ++alike.calls;
    call.alike = &alike;
    return;
  }
  AlikeCalls& own = *(call.alike = &sets_.emplace_back());
  for (const trace::Stream& stream : trace.streams) own.events += stream.events.size();
  event_count_ += own.events;
  own.mean.emplace(std::exchange(trace, {}));
  own.first = std::move(loaded);
  limit_memory();
}

// Calls that all differ must not all stay in memory. So the smallest sets are given up, the oldest
// first, and their calls are read again.
void CallGroup::limit_memory() {
  constexpr std::size_t kMostEvents = 100'000;
  while (event_count_ > kMostEvents) {
    std::vector<AlikeCalls*> held;
    for (AlikeCalls& alike : sets_) {
      if (alike.mean && &alike != &sets_.back()) held.push_back(&alike);
    }
    if (held.size() < 2) return;
    AlikeCalls& smallest = *std::ranges::min(held, {}, &AlikeCalls::calls);
    smallest.mean.reset();
    event_count_ -= smallest.events;
  }
}

LoadedTrace CallGroup::take_trace(AlikeCalls& alike) {
  LoadedTrace loaded = std::move(alike.first);
  if (auto mean = std::exchange(alike.mean, std::nullopt)) loaded.trace = std::move(*mean).take();
  return loaded;
}

void CallGroup::reconstruct(AlikeCalls& alike, const Control& control) const {
  if (!alike.mean) return;
  // The trace is copied, so that the next call can begin again if this one is stopped.
  LoadedTrace loaded = alike.first;
  loaded.trace = trace::MeanTrace(*alike.mean).take();
  loaded.trace.warnings = {};
  alike.mean_times.assign(options_.keep_details ? loaded.trace.streams.size() : 0, {});
  for (std::size_t i = 0; i < alike.mean_times.size(); ++i) {
    std::ranges::transform(loaded.trace.streams[i].events, std::back_inserter(alike.mean_times[i]),
                           &trace::Event::time);
  }
  try {
    alike.common = std::make_shared<run::CommonOp>(
        reconstruct_op(std::move(loaded), replay_, options_, control), alike.calls);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): each call then reports it for itself.
  }
  alike.mean.reset();
}

std::optional<npe::Program> CallGroup::program(std::size_t position, const trace::OpFiles& files,
                                               const Control& control) {
  const Call& call = calls_[position];
  if (call.alike == nullptr) return std::nullopt;
  AlikeCalls& alike = *call.alike;
  std::unique_lock held = lock(alike.mutex, control);
  if (alike.mean && alike.calls == 1)
    return reconstruct_op(take_trace(alike), replay_, options_, control);
  reconstruct(alike, control);
  held.unlock();
  if (!alike.common) return std::nullopt;

  const run::LoadedOp& common = alike.common->op();
  reconstruct::Evidence evidence = common.evidence;
  reconstruct::replace_measurements(call.measured, common.program, evidence);
  const Model model = reconstruct::model_for(evidence, options_.model);
  evidence.pad_to_measurement(common.outcome({model, false}, control)->end);
  if (options_.keep_details && evidence.measured_cycles) {
    reconstruct::replace_recorded_times(loader_.read_trace(files, control).trace, alike.mean_times,
                                        evidence);
  }
  return alike.common->call(call.label, call.warnings, std::move(evidence));
}

}  // namespace npe::detail::analysis
