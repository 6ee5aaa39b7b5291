#pragma once

#include "npe/change.hpp"
#include "program/program.hpp"

namespace npe::detail {

/// Throws InputError or DeviceError if the change makes no sense for any program.
void check(const Change& change);

/// Returns whether the change found anything to apply to. Throws InputError or DeviceError.
bool apply_change(const Change& change, Program& program);

}  // namespace npe::detail
