#pragma once

#include <functional>

#include "engine/engine.hpp"

namespace npe::detail::engine {

Draw draw_of(const Outcome& outcome);

using RunOnce = std::function<Outcome(const EngineOptions&)>;

/// `first` was run with `options`. Runs other seeds too, and returns the one whose end is the
/// median.
Outcome median_draw(Outcome first, const EngineOptions& options, const RunOnce& run);

/// Neighbouring seeds begin alike, so they are taken far apart.
constexpr std::uint32_t nth_seed(std::size_t draw) {
  return 1 + (1'000'003 * static_cast<std::uint32_t>(draw));
}

}  // namespace npe::detail::engine
