#pragma once

#include "program/program.hpp"

namespace npe::detail {

/// Multiplies start times and all computing, so transfers come closer together or further apart.
void scale_schedule(Program& program, double factor);

/// The profiler has no record for on-chip data that also signals, so the signal becomes a call of
/// its own, as in a real kernel.
void separate_signals(Program& program);

/// Removes multicasts, and unicasts within an aligned 2x2 block of tiles, as tt-npe's option does.
/// Transfers that raise a semaphore stay, since another processor waits for them.
void drop_local_transfers(Program& program, const Device& device);

}  // namespace npe::detail
