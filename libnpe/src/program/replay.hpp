#pragma once

#include <string>

#include "device/system.hpp"
#include "program/program.hpp"
#include "trace/trace.hpp"

namespace npe::detail {

/// Turns a normalised trace into a program, using up its events and adding to its warnings.
/// A trace without any wait gives a program that still needs infer_waits().
Program replay_program(Trace& trace, const System& system, Replay replay,
                       bool keep_recorded = false);

}  // namespace npe::detail
