#pragma once

#include "run/run.hpp"

namespace npe::detail {

// A link that merely feeds a full port or channel is about as busy as it is, and not the cause.
constexpr double kLinkHandicap = 0.9;
constexpr double kPortHandicap = 0.95;

/// Names what limits an op, from its statistics alone. docs/results.md gives the rule.
Bottleneck find_bottleneck(const Run& run, const OpResult& result);

}  // namespace npe::detail
