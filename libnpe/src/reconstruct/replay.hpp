#pragma once

#include "device/system.hpp"
#include "reconstruct/insertions.hpp"
#include "trace/trace.hpp"

namespace npe::detail::reconstruct {

/// Turns what a trace does record into steps, using up its events and adding to its warnings.
/// ProcessorEvidence::recorded is filled if asked for, and wherever waits remain to be inferred.
TracedProgram replay_trace(trace::Trace& trace, const device::System& system, Replay replay,
                           bool keep_recorded);

}  // namespace npe::detail::reconstruct
