#pragma once

#include "run/run.hpp"

namespace npe::detail {

// A link that merely feeds a full port or channel is about as busy as it is, and not the cause.
constexpr double kLinkHandicap = 0.9;
constexpr double kPortHandicap = 0.95;

/// A traced processor's gaps are mostly waits for its core's compute engine, if that has zones
/// which last about as long. Returns that engine's processor, else `processor` itself.
std::size_t who_computes(const Run& run, std::size_t processor);

/// Names what limits an op, from its statistics alone. docs/results.md gives the rule.
Bottleneck find_bottleneck(const Run& run, const OpResult& result);

}  // namespace npe::detail
