#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "device/device.hpp"
#include "trace/folder.hpp"
#include "trace/trace.hpp"

namespace npe::detail::trace {

/// One processor's part in one op.
struct LoggedKernel {
  Coord core;
  std::string proc;
  Cycle start = INT64_MAX;
  Cycle end = 0;
  std::optional<Cycle> waiting_cycles = std::nullopt;
  /// Raw, in the order of their times. Only those that add to the trace.
  std::vector<std::pair<Cycle, std::uint64_t>> events = {};  // NOLINT(*-redundant-member-init)

  std::pair<Coord, std::string_view> place() const { return {core, proc}; }
};

/// What a run's `profile_log_device.csv` holds and its traces do not.
struct DeviceLog {
  /// The chip, the run_host_id and the Metal trace id.
  using RunKey = std::tuple<int, std::int64_t, std::optional<std::uint64_t>>;
  using Kernels = std::vector<LoggedKernel>;  ///< In the order of their places.

  std::optional<double> clock_mhz;  ///< 0 on a simulator.
  std::map<RunKey, Kernels> runs;
  Warnings warnings;

  /// Adds posted flags and the extents of semaphore multicasts, before the trace is normalised.
  void complete_events(const OpFiles& op, const device::Device& device, Trace& trace) const;
  /// Adds the compute threads' spans, afterwards.
  void add_compute_spans(const OpFiles& op, Trace& trace) const;
};

/// Where no log gave them, an op whose compute threads outlast its trace gets a span from the
/// durations in its ops report.
void add_reported_spans(const OpFiles& op, double clock_ghz, Trace& trace);

}  // namespace npe::detail::trace
