#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "reconstruct/insertions.hpp"

// Waits for another processor that a trace never records. Every dependency added here agrees with
// the recorded order of events, so none can deadlock. All need Processor::recorded.
namespace npe::detail {

/// Ties each core's reader to the processors that consume its data through circular buffers.
void add_queue_waits(TracedProgram& traced);

/// Makes the step that waits for this many more of something.
using WaitFor = std::function<Effect(std::int64_t count)>;

/// Makes a processor wait for something that happens at each of `times`, in those of its gaps that
/// they end. Returns whether there was any such gap.
bool add_waits_for(TracedProgram& traced, std::uint32_t index, const std::vector<Cycle>& times,
                   const WaitFor& wait_for);

}  // namespace npe::detail
