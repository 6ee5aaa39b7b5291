#pragma once

#include <filesystem>
#include <vector>

#include "analysis/op.hpp"

namespace npe::detail {

struct BatchOptions {
  AnalyzeOptions common;
  Extras extras;
  /// If not empty, op i's Chrome trace events go to the file `i` in here, and begin at its start.
  std::filesystem::path chrome_dir;
  std::vector<std::int64_t> chrome_starts_ns;
};

struct Batch {
  std::vector<Evaluation> ops;
  std::vector<OpError> errors;
};

/// Analyses ops in parallel, and writes their timelines and manifest if asked to.
Batch analyze_ops(const RunFolder& run, const BatchOptions& options);

Analysis results_of(Batch batch);

}  // namespace npe::detail
