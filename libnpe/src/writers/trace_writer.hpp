#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "npe/pipeline.hpp"
#include "run/run.hpp"

namespace npe::detail::writers {

/// Simulates a program, and writes one trace per chip, and the side files. Like the profiler it
/// leaves out queues.
void write_trace(const std::filesystem::path& folder, program::Program program,
                 const reconstruct::Evidence& evidence, const std::string& op_name,
                 std::int64_t op_id, Dialect dialect, const Control& control);

}  // namespace npe::detail::writers
