#pragma once

#include "engine/engine.hpp"

// Chips that run the same steps from the same cycle, and send each other nothing, have the same
// outcome. Only the first need be simulated.
namespace npe::detail::engine {

/// Whether the program has several chips, and all are like that.
bool has_equal_chips(const program::Program& program);

/// Completes an outcome in which only the first chip has run. Returns false if that would not be
/// exact: a multicast has backed off, and each chip draws its own backoffs.
bool repeat_first_chip(const program::Program& program, Outcome& outcome);

}  // namespace npe::detail::engine
