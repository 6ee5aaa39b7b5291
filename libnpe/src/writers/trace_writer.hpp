#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "run/run.hpp"

namespace npe::detail {

/// Writes a run as today's profiler would with barriers recorded: one trace per chip, and the side
/// files. Like the profiler it leaves out queues; unlike it, it keeps sizes above 8160 bytes.
/// The outcome needs step times.
void write_trace(const std::filesystem::path& folder, const Run& run, const std::string& op_name,
                 std::int64_t op_id);

}  // namespace npe::detail
