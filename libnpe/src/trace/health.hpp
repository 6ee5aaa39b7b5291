#pragma once

#include "trace/normalise.hpp"

namespace npe::detail::trace {

/// Warns of what the profiler lost or distorted, and leaves zones and barriers properly paired.
/// A nonzero `saturated_bytes` replaces the sizes that the profiler capped.
void check_health(Trace& trace, const device::Device& device, const NormaliseOptions& options);

}  // namespace npe::detail::trace
