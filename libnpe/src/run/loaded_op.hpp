#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "npe/pipeline.hpp"
#include "support/warnings.hpp"

namespace npe::detail {

/// Which op a trace or a program is.
struct OpLabel {
  std::string name;
  std::optional<std::int64_t> id;
  std::optional<std::uint64_t> metal_trace_id;
  std::vector<std::string> files;
};

/// What an npe::Program holds: the steps, and their runs so far. Safe to share between threads.
struct LoadedOp {
  Program program;
  OpLabel label;
  Warnings warnings;
  std::optional<npe::Program> baseline;

  /// Simulates only if no earlier run has what is asked for.
  std::shared_ptr<const Outcome> outcome(const RunOptions& options, const Control& control) const;
  void remember(Outcome outcome) const;
  /// Likewise worked out once; see congestion_free_ends().
  std::vector<ChipOutcome> free_ends(const Outcome& real, const Control& control) const;

 private:
  struct Memory {
    std::timed_mutex mutex;
    std::shared_ptr<const Outcome> outcome;
    std::vector<ChipOutcome> free_ends;
  };
  mutable std::array<Memory, 3> by_model_;
};

npe::Program make_program(Program program, OpLabel label, Warnings warnings = {},
                          std::optional<npe::Program> baseline = std::nullopt);

}  // namespace npe::detail
