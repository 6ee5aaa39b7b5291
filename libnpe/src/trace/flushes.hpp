#pragma once

#include "trace/trace.hpp"

// The profiler keeps about 120 events in L1, and then stalls the processor to write them to DRAM.
namespace npe::detail::trace {

/// Replaces the zone that marks each flush by an Action::profiler_flush with its cost.
void mark_flushes(Trace& trace);

/// A linked multicast forbids flushing, so its sender's buffer fills and later events are dropped.
/// Needs the marked flushes.
void check_for_lost_events(Trace& trace);

}  // namespace npe::detail::trace
