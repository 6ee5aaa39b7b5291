#pragma once

#include "reconstruct/calls.hpp"
#include "reconstruct/insertions.hpp"

namespace npe::detail::reconstruct {

/// For a trace that records no semaphores: adds waits for data from other cores that comes without
/// a handshake. Each write of a sender that some processor waits for then raises its semaphore.
void add_arrival_waits(TracedProgram& traced, const Calls& calls);

}  // namespace npe::detail::reconstruct
