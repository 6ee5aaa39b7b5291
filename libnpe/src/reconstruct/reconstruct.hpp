#pragma once

#include "engine/engine.hpp"
#include "npe/pipeline.hpp"
#include "reconstruct/evidence.hpp"
#include "trace/trace.hpp"

// Everything that makes up for a trace's gaps. What leaves here is a program like any other.
namespace npe::detail::reconstruct {

struct Reconstruction {
  program::Program program;
  Evidence evidence;
  engine::Outcome outcome;               ///< Of the run that reconstructing ends with.
  std::optional<engine::Outcome> ideal;  ///< Of Model::none, if a thread was spare to run it.
};

/// Uses up a normalised trace's events, and adds to its warnings.
Reconstruction reconstruct(trace::Trace& trace, const device::System& system, Replay replay,
                           const RunOptions& options, const Control& control,
                           std::vector<program::Neighbour> neighbours = {});

/// For Evidence::flushes_fit. `outcome` is that of the reconstruction.
std::function<bool(const Control&)> flush_test(std::shared_ptr<const program::Program> program,
                                               const Evidence& evidence,
                                               const engine::Outcome& outcome);

/// The model of the run that reconstructing ends with. The recorded gaps held contention, so
/// inferred waits are measured against a run that has it.
inline Model model_for(const Evidence& evidence, Model wanted) {
  return evidence.has_inferred_waits && wanted == Model::none ? Model::fast : wanted;
}

}  // namespace npe::detail::reconstruct
