#pragma once

#include <vector>

#include "reconstruct/semaphores.hpp"

namespace npe::detail::reconstruct {

/// Puts chips with unrelated clocks on one time axis, using the fact that a signal from one chip
/// precedes the end of its wait on another by at least `flight_cycles`. Adds a warning that says
/// whether that was possible; chips that no signal ties to the others stay where they are.
void align_by_signals(trace::Trace& trace, const std::vector<SignalChannel>& channels,
                      Cycle flight_cycles);

}  // namespace npe::detail::reconstruct
