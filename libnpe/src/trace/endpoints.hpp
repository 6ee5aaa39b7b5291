#pragma once

#include "device/device.hpp"
#include "trace/trace.hpp"

namespace npe::detail::trace {

/// Gives each transfer its far end: from the saved state, or from the data multicast that a
/// semaphore multicast follows. Throws InputError for a tile that is not on the device.
void resolve_endpoints(Trace& trace, Stream& stream, const device::Device& device);

}  // namespace npe::detail::trace
