#pragma once

#include <cstdint>
#include <functional>

#include "device/device.hpp"
#include "trace/trace.hpp"

namespace npe::detail::trace {

/// The profiler records every larger transfer as this size, and older ones as the second.
constexpr std::uint32_t kSizeCap = 131'040;
constexpr std::uint32_t kOldSizeCap = 8160;

struct NormaliseOptions {
  /// The run has a sync_device_info.csv, so its chips share a clock.
  bool clocks_synced = false;
  /// The true size of transfers recorded at the cap; 0 if unknown.
  std::uint32_t saturated_bytes = 0;
  /// Whether the run has any size above kOldSizeCap. It is asked only if that matters.
  std::function<bool()> has_large_sizes = [] { return false; };
};

/// Removes the differences between dialects, and adds a warning for each kind of damage.
/// Afterwards there is one stream per processor, sorted by chip, core and name; every transfer has
/// a size and an endpoint on the device; zones nest; and times count from the op's start.
void normalise(Trace& trace, const device::Device& device, const NormaliseOptions& options);

}  // namespace npe::detail::trace
