#pragma once

#include <cstdint>
#include <vector>

#include "reconstruct/insertions.hpp"

namespace npe::detail::reconstruct {

/// The moments of a transfer that a processor can wait for, in the trace's time.
struct Moments {
  Cycle departed = 0;
  Cycle arrived = 0;
  Cycle completed = 0;
};

/// A traced transfer, and the gap from it to the processor's next.
struct Call {
  program::Transfer transfer;
  std::uint32_t step = 0;
  std::uint32_t next_step = 0;  ///< The next transfer, or the last step.
  Cycle entered = 0;
  Cycle gap_cycles = 0;
  bool is_interrupted = false;  ///< By the profiler's own flush, so the gap's length says little.
  Cycle alone_cycles = 0;       ///< From its issue to its completion, with the chip to itself.
  Cycle stream_cycles = 0;      ///< How long it then takes to enter the network.
  Cycle flight_cycles = 0;

  // A burst is a run of calls with no wait between them.
  bool ends_burst = true;
  bool is_before_its_signal = false;   ///< Then it never does, however long the signal blocks.
  std::uint32_t bursts_in_flight = 0;  ///< That a barrier after it leaves under way.

  Moments earliest;  ///< On an idle chip, after the rest of its burst.
  Moments likely;    ///< In a simulation that keeps to the recorded times.
  Cycle blocked_cycles = 0;
};

using Calls = std::vector<std::vector<Call>>;  ///< By processor.

/// Needs ProcessorEvidence::recorded.
Calls list_calls(const TracedProgram& traced);

/// Fills in Call::earliest, for the bursts as they stand.
void time_on_idle_chip(const TracedProgram& traced, Calls& calls);

/// Fills in Call::likely and Call::blocked_cycles by simulating `program`, which has the same
/// transfers. In it, the time that a processor waits comes out of its later computing.
void time_by_simulation(program::Program program, const Evidence& evidence, Calls& calls,
                        const Control& control);

}  // namespace npe::detail::reconstruct
