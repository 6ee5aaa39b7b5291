#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "npe/analyze.hpp"
#include "run/load_over_time.hpp"
#include "trace/folder.hpp"
#include "trace/side_files.hpp"
#include "writers/timeline.hpp"

// Takes one op through the stages.

namespace npe::detail {

struct LoadedOp {
  System system;
  Program program;
  OpResult result;  ///< So far only what the op is called, and how its waits are treated.
  Warnings warnings;
};

/// Reads a trace, a workload or a program.
LoadedOp load_op(const OpFiles& files, const SystemChooser& chooser, const AnalyzeOptions& options,
                 const std::stop_token& stop = {});

/// An op that was not recorded, so all its waits are simulated.
LoadedOp written_op(System system, Program program, std::string name);

struct EvaluateOptions {
  Model model = Model::fast;
  bool keep_transfers = false;
  std::filesystem::path timeline_file = {};  // NOLINT(readability-redundant-member-init)
  TimelineOptions timeline = {};
  /// If not 0, Evaluation::peaks is filled, with windows of this length.
  Cycle peak_window_cycles = 0;
  /// Called with the current cycle of the main simulation, and later too. It may throw to stop.
  std::function<void(Cycle)> on_progress = nullptr;
  /// Sees the raw outcome of the main simulation.
  std::function<void(const Outcome&)> on_outcome = nullptr;
};

struct Evaluation {
  OpResult result;
  // By chip, for the tt-npe layer.
  std::vector<ChipOutcome> contended;
  std::vector<ChipOutcome> unimpeded;
  std::vector<PeakLoad> peaks;
};

Evaluation evaluate(LoadedOp op, const EvaluateOptions& options);

}  // namespace npe::detail
