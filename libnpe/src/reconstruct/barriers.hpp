#pragma once

#include "engine/engine.hpp"
#include "reconstruct/insertions.hpp"

namespace npe::detail {

/// Adds the barriers that a trace's gaps point to. `probe` is a run of the program as it stands,
/// with its transfers in program order.
void add_barriers(TracedProgram& traced, const Outcome& probe);

}  // namespace npe::detail
