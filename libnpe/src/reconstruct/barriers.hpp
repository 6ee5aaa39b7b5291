#pragma once

#include "reconstruct/calls.hpp"
#include "reconstruct/insertions.hpp"

namespace npe::detail::reconstruct {

enum class GapUse : std::uint8_t {
  keep,   ///< The gaps stay whole, behind the barriers. That needs no Call::likely.
  split,  ///< The barriers take their share of the gaps.
};

/// Adds the barriers for which the gaps after bursts have room.
void add_barriers(TracedProgram& traced, const Calls& calls, GapUse use);

}  // namespace npe::detail::reconstruct
