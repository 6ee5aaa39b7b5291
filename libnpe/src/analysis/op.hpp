#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "findings/optimize.hpp"
#include "npe/analyze.hpp"
#include "run/offered_load.hpp"
#include "trace/folder.hpp"
#include "trace/side_files.hpp"
#include "writers/timeline.hpp"

// Takes one op through the stages.

namespace npe::detail {

struct LoadedOp {
  System system;
  Program program;
  OpResult result;  ///< So far only what the op is called.
  Warnings warnings;
};

/// Reads a trace, a workload or a program.
LoadedOp load_op(const OpFiles& files, const SystemChooser& chooser, const AnalyzeOptions& options,
                 const std::stop_token& stop = {}, bool keep_recorded = false);

/// An op that was not recorded, so all its waits are simulated.
LoadedOp written_op(System system, Program program, std::string name);

/// What may be asked of an op beyond its statistics. Each costs time.
struct Extras {
  /// Simulate the op with these changes, and give the prediction without them as the baseline.
  std::vector<Change> changes;
  /// Search for the changes instead.
  std::optional<SearchOptions> search;
  bool findings = false;
  bool page_detail = false;
  /// If not 0, Evaluation::offered_loads is filled, with timesteps of this length.
  Cycle offered_load_step_cycles = 0;
  TimelineOptions timeline;
};

struct EvaluateOptions {
  Model model = Model::fast;
  bool keep_transfers = false;
  int jobs = 1;
  Extras extras;
  std::filesystem::path timeline_file;
  std::filesystem::path chrome_file;
  std::int64_t chrome_start_ns = 0;
  /// Called with the current cycle of a simulation, from any thread. It may throw to stop.
  std::function<void(Cycle)> on_progress = [](Cycle /*now*/) {};
  /// Sees the raw outcome of the main simulation.
  std::function<void(const Outcome&)> on_outcome;
};

struct Evaluation {
  OpResult result;
  // By chip, for the tt-npe layer.
  std::vector<ChipOutcome> contended;
  std::vector<ChipOutcome> unimpeded;
  std::vector<OfferedLoad> offered_loads;

  std::string page_detail;
  Optimum optimum;
};

Evaluation evaluate(LoadedOp op, const EvaluateOptions& options);

}  // namespace npe::detail
