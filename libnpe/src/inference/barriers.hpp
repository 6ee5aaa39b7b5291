#pragma once

#include "engine/engine.hpp"

namespace npe::detail {

/// Adds the barriers that a trace's gaps point to. `probe` is a run of the program as it stands,
/// with step times, and with its transfers in program order. A gap under `shortest_gap_cycles`
/// holds no wait.
void add_barriers(Program& program, const Outcome& probe, Cycle shortest_gap_cycles);

}  // namespace npe::detail
