#pragma once

#include <cstdint>
#include <filesystem>

#include "run/run.hpp"

namespace npe::detail::writers {

/// Where a synthetic trace's clock stands at the op's start.
constexpr Cycle kFirstTimestamp = 1'000'000;

/// Puts an op's rows into a `profile_log_device.csv`, beside those of other ops: every kernel's
/// span, the compute threads' waits, and the raw events that hold more than their trace records.
/// The run needs details and an unrolled program.
void add_to_device_log(const std::filesystem::path& file, const run::Run& run, std::int64_t op_id);

}  // namespace npe::detail::writers
