#pragma once

#include <optional>
#include <span>
#include <vector>

#include "trace/folder.hpp"
#include "trace/trace.hpp"

// Ops that ran side by side on one chip, as sub-devices allow.

namespace npe::detail::trace {

/// For each op, the others that may have run beside it. It reads only the ends of their files.
std::vector<std::vector<std::size_t>> find_possible_overlaps(std::span<const OpFiles* const> ops);

/// If `other` ran beside `own`: its cycle 0 on the clock of `own`. Both must be normalised.
std::optional<Cycle> start_beside(const Trace& own, const Trace& other);

}  // namespace npe::detail::trace
