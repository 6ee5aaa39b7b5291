#pragma once

#include <functional>
#include <set>

#include "npe/change.hpp"
#include "program/program.hpp"
#include "support/warnings.hpp"

namespace npe::detail::whatif {

/// The tiles that are known to be live on a program's chips. Finding them may take long, so only
/// changes that place cores ask. Null if the device's config is all that is known.
using TilesAtWork = std::function<std::set<Coord>()>;

/// Throws InputError or DeviceError if the change makes no sense for any program.
void check(const Change& change);

/// Returns what a user should know about the result. Processors and zones keep their indices.
/// Throws InputError or DeviceError.
Warnings apply_change(const Change& change, program::Program& program,
                      const TilesAtWork& tiles_at_work = nullptr);

void warn_of_empty_selection(Warnings& warnings);

}  // namespace npe::detail::whatif
