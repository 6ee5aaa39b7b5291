#pragma once

#include <cstdint>

#include "trace/trace.hpp"

namespace npe::detail {

/// Warns of what the profiler lost or distorted, and leaves zones and barriers properly paired.
/// A nonzero `saturated_bytes` replaces the sizes that the profiler capped.
void check_health(Trace& trace, std::uint32_t saturated_bytes);

}  // namespace npe::detail
