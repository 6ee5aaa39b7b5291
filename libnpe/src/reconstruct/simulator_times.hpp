#pragma once

#include "reconstruct/insertions.hpp"
#include "trace/trace.hpp"

namespace npe::detail::reconstruct {

/// A chip's clock has run for seconds before its first op. A simulator's starts with it.
bool starts_at_reset(const trace::Trace& trace);

/// On a functional simulator a timestamp counts instructions, and transfers take no time. If the
/// trace is from one, this warns and drops the measured times.
void set_aside_simulator_times(trace::Trace& trace, TracedProgram& traced);

}  // namespace npe::detail::reconstruct
