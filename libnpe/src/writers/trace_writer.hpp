#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "run/run.hpp"

namespace npe::detail {

/// Simulates a program, and writes it as today's profiler would with barriers recorded: one trace
/// per chip, and the side files. Like the profiler it leaves out queues; unlike it, it keeps sizes
/// above 8160 bytes.
void write_trace(const std::filesystem::path& folder, Program program, const std::string& op_name,
                 std::int64_t op_id, const Control& control);

}  // namespace npe::detail
