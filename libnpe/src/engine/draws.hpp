#pragma once

#include "engine/engine.hpp"

namespace npe::detail::engine {

Draw draw_of(const Outcome& outcome);

/// Fills `outcome.draws`, if multicasts backed off for long enough to matter. The outcome is that
/// of the program with these options.
void add_draws(const program::Program& program, const EngineOptions& options, Outcome& outcome);

/// Neighbouring seeds begin alike, so they are taken far apart.
constexpr std::uint32_t nth_seed(std::size_t draw) {
  return 1 + (1'000'003 * static_cast<std::uint32_t>(draw));
}

}  // namespace npe::detail::engine
