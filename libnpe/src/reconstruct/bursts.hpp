#pragma once

#include <utility>
#include <vector>

#include "reconstruct/calls.hpp"
#include "reconstruct/insertions.hpp"

// Folds the calls of a trace without barriers into loops of bursts.
namespace npe::detail::reconstruct {

/// The calls of one kind, on all processors that run the same kernel. Each row has as many.
struct Role {
  std::vector<std::uint32_t> processors;
  std::vector<std::vector<Call*>> rows;
  Cycle call_cycles = 0;    ///< The gap after a call that cannot have blocked.
  bool has_rounds = false;  ///< Its bursts repeat.
};

/// Sets Call::ends_burst. What a call took beyond the usual becomes computing after it.
std::vector<Role> find_bursts(TracedProgram& traced, Calls& calls);

/// Decides by Call::blocked_cycles what the long gaps within bursts were. Blocking is removed, for
/// the engine to simulate. Any other gap that could hold a barrier ends its burst.
void explain_slow_calls(const std::vector<Role>& roles, program::Program& program);

}  // namespace npe::detail::reconstruct
