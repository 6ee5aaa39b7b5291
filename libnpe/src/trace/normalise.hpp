#pragma once

#include <cstdint>

#include "device/device.hpp"
#include "trace/trace.hpp"

namespace npe::detail {

/// The profiler records every larger transfer as this size.
constexpr std::uint32_t kSaturatedBytes = 8160;

struct NormaliseOptions {
  /// The run has a sync_device_info.csv, so its chips share a clock.
  bool clocks_synced = false;
  /// The true size of transfers recorded as kSaturatedBytes; 0 if unknown.
  std::uint32_t saturated_bytes = 0;
};

/// Removes the differences between dialects, and adds a warning for each kind of damage.
/// Afterwards there is one stream per processor, sorted by chip, core and name; every transfer has
/// a size and an endpoint on the device; zones nest; and times count from the op's start.
void normalise(Trace& trace, const Device& device, const NormaliseOptions& options);

}  // namespace npe::detail
