#pragma once

#include "run/run.hpp"

namespace npe::detail {

/// Names what limits an op, from its statistics alone. docs/results.md gives the rule.
Bottleneck find_bottleneck(const Run& run, const OpResult& result);

}  // namespace npe::detail
