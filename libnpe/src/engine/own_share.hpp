#pragma once

#include "engine/engine.hpp"

namespace npe::detail::engine {

/// Cuts the outcome of a program that was joined with its neighbours down to its own chips and
/// processors, and counts time from `own_start`.
void keep_own_share(const program::Program& own, Cycle own_start, Outcome& outcome);

}  // namespace npe::detail::engine
