#pragma once

#include <cstdint>
#include <vector>

#include "program/program.hpp"

// Waits for another processor that a trace never records. Every dependency added here agrees with
// the recorded order of events, so none can deadlock. All need Processor::recorded.
namespace npe::detail {

/// A processor that goes on within this time of an event is taken to have waited for it.
constexpr Cycle kPromptCycles = 300;

/// Ties each core's reader to the processors that consume its data through circular buffers.
void add_queue_waits(Program& program);

/// Makes a processor wait for the counts of `semaphore`, which rises at each of `times`, in those
/// of its gaps that they end. Returns whether there was any such gap.
bool add_waits_for(Processor& processor, const std::vector<Cycle>& times, Step wait, bool paced);

}  // namespace npe::detail
