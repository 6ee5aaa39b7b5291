#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "npe/result.hpp"

// The work behind the private module npe._core. Each call takes a request as JSON text, and none
// touches Python, so all run without the GIL. File names travel as they are, outside the JSON.

namespace npe::bindings {

/// Called on the calling thread with how far the work is. It may throw to stop it.
using Progress = std::function<void(double)>;

struct Reply {
  std::string document;  ///< As `npe analyze --json` prints it, where ops were simulated.
  std::string extras;    ///< JSON that is particular to the call.
  std::vector<std::vector<TransferResult>> transfers;
};

using Paths = std::vector<std::string>;

/// Paths: the input.
Reply list_ops(std::string_view text, const Paths& paths, const Progress& progress);
/// Paths: the input, the device, the timeline folder, and perhaps a folder for Chrome trace events.
Reply analyze(std::string_view text, const Paths& paths, const Progress& progress);
/// Paths: the device, a folder for the trace.
Reply run_program(std::string_view text, const Paths& paths, const Progress& progress);
/// Paths: the device, a timeline file, a topology file, a trace file.
Reply run_workload(std::string_view text, const Paths& paths, const Progress& progress);
/// Paths: the device.
Reply describe_device(std::string_view text, const Paths& paths, const Progress& progress);
/// Paths: the device.
Reply run_patterns(std::string_view text, const Paths& paths, const Progress& progress);
/// Paths: the device, then the traces.
Reply calibrate(std::string_view text, const Paths& paths, const Progress& progress);
/// Paths: the topology file, then a trace if there is one.
Reply fabric_paths(std::string_view text, const Paths& paths, const Progress& progress);

}  // namespace npe::bindings
