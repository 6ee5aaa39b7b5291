#pragma once

#include <filesystem>
#include <vector>

#include "analysis/op.hpp"

namespace npe::detail {

struct BatchOptions {
  AnalyzeOptions common;
  TimelineOptions timeline;
  Cycle peak_window_cycles = 0;
};

struct Batch {
  std::vector<Evaluation> ops;
  std::vector<OpError> errors;
};

/// Analyses ops in parallel, and writes their timelines and manifest if asked to.
Batch analyze_ops(const RunFolder& run, const BatchOptions& options);

Analysis results_of(Batch batch);

}  // namespace npe::detail
