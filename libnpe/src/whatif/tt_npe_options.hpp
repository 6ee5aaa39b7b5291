#pragma once

#include "program/program.hpp"

// The two options of tt-npe that rewrite a workload.
namespace npe::detail::whatif {

/// Multiplies start times and all computing, so transfers come closer together or further apart.
void scale_schedule(program::Program& program, double factor);

/// Removes multicasts, and unicasts within an aligned 2x2 block of tiles, as tt-npe's option does.
/// Transfers that raise a semaphore stay, since another processor waits for them.
void drop_local_transfers(program::Program& program);

}  // namespace npe::detail::whatif
