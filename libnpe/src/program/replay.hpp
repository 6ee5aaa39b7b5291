#pragma once

#include <string>

#include "device/system.hpp"
#include "program/program.hpp"
#include "trace/trace.hpp"

namespace npe::detail {

/// Turns a normalised trace into a program, using up its events and adding to its warnings.
/// A trace without any wait can only be replayed as recorded; Program::open_loop tells.
Program replay_program(Trace& trace, const System& system, Replay replay);

}  // namespace npe::detail
