#pragma once

#include "npe/change.hpp"
#include "program/program.hpp"
#include "support/warnings.hpp"

namespace npe::detail::whatif {

/// Throws InputError or DeviceError if the change makes no sense for any program.
void check(const Change& change);

/// Returns what a user should know about the result. Throws InputError or DeviceError.
Warnings apply_change(const Change& change, program::Program& program);

void warn_of_empty_selection(Warnings& warnings);

}  // namespace npe::detail::whatif
