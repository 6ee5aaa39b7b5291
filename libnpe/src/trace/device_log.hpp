#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "device/device.hpp"
#include "trace/folder.hpp"
#include "trace/trace.hpp"

namespace npe::detail::trace {

/// What a run's `profile_log_device.csv` holds and its traces do not.
class DeviceLog {
 public:
  /// A missing file is an empty log. A damaged one is too, with a warning for each op.
  explicit DeviceLog(const std::filesystem::path& file);

  /// 0 on a simulator.
  std::optional<double> clock_mhz() const { return clock_mhz_; }

  /// Adds posted flags and the extents of semaphore multicasts, before the trace is normalised.
  void complete_events(const OpFiles& op, const device::Device& device, Trace& trace) const;
  /// Adds the compute threads' spans, afterwards.
  void add_compute_spans(const OpFiles& op, Trace& trace) const;

 private:
  struct Kernel {
    Cycle start = INT64_MAX;
    Cycle end = 0;
    std::optional<Cycle> waiting_cycles;
    std::map<Cycle, std::uint64_t> events;  // Raw, by time. Only those that add to the trace.
  };
  using Kernels = std::map<std::pair<Coord, std::string>, Kernel>;  // By core and processor.
  // The chip, the run_host_id and the Metal trace id.
  using RunKey = std::tuple<int, std::int64_t, std::optional<std::uint64_t>>;

  void read(const std::filesystem::path& file);
  const Kernels* kernels_of(const OpFiles& op, int chip) const;
  static const Kernel* same_kernel(const Kernels* kernels, const Stream& stream);

  std::optional<double> clock_mhz_;
  std::map<RunKey, Kernels> runs_;
  Warnings warnings_;
};

/// Where no log gave them, an op whose compute threads outlast its trace gets a span from the
/// durations in its ops report.
void add_reported_spans(const OpFiles& op, double clock_ghz, Trace& trace);

}  // namespace npe::detail::trace
