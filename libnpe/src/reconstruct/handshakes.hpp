#pragma once

#include "reconstruct/calls.hpp"
#include "reconstruct/insertions.hpp"

// Before a multicast, each receiver tells the sender that it has room, and then waits for the data.
namespace npe::detail::reconstruct {

/// For a trace without waits: adds the receivers' increments and waits, and the sender's wait.
void add_handshakes(TracedProgram& traced, const Calls& calls);

/// For a trace with waits: a wait's record does not show when it ended, so its
/// ProcessorEvidence::recorded gets the time at which the multicast that ends it arrived.
void time_multicast_waits(TracedProgram& traced, const Calls& calls);

}  // namespace npe::detail::reconstruct
