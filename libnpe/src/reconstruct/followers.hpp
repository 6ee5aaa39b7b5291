#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "reconstruct/insertions.hpp"

namespace npe::detail::reconstruct {

/// Makes the step that waits for this many more of something.
using WaitFor = std::function<program::Effect(std::int64_t count)>;

/// Makes a processor wait for something that happens at each of `times`, in those of its gaps that
/// they end. Returns whether there was any such gap. The waits agree with the recorded order of
/// events, so they cannot deadlock.
bool add_waits_for(TracedProgram& traced, std::uint32_t index, const std::vector<Cycle>& times,
                   const WaitFor& wait_for);

}  // namespace npe::detail::reconstruct
