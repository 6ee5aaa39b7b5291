#pragma once

#include "device/device.hpp"
#include "trace/trace.hpp"

namespace npe::detail::trace {

/// Repairs two faults of the May 2025 profiler: DRAM targets on NoC1 are left in NoC1's mirrored
/// coordinates, and a fabric packet is two records, of which either may be the payload.
void repair_early_fabric(Trace& trace, Stream& stream, const device::Device& device);

}  // namespace npe::detail::trace
