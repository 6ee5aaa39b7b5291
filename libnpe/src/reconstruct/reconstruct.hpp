#pragma once

#include "engine/engine.hpp"
#include "npe/pipeline.hpp"
#include "trace/trace.hpp"

// Everything that makes up for a trace's gaps. What leaves here is a program like any other.
namespace npe::detail::reconstruct {

struct Reconstruction {
  program::Program program;
  engine::Outcome
      outcome;  ///< Reconstructing ends with a run of the program, which is worth keeping.
  std::optional<engine::Outcome>
      ideal;  ///< Of Model::none, if a spare thread could run that beside it.
};

/// Uses up a normalised trace's events, and adds to its warnings.
Reconstruction reconstruct(trace::Trace& trace, const device::System& system, Replay replay,
                           const RunOptions& options, const Control& control);

}  // namespace npe::detail::reconstruct
