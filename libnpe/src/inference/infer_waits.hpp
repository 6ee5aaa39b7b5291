#pragma once

#include <functional>

#include "engine/engine.hpp"

namespace npe::detail {

/// Splits the gaps of a trace without barrier events into waiting and computing. It simulates the
/// transfers at their recorded times once, to learn when each would have completed.
void infer_waits(Program& program, const Device& device,
                 const std::function<void(Cycle)>& on_progress);

}  // namespace npe::detail
