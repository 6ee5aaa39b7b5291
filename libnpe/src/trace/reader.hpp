#pragma once

#include <filesystem>
#include <optional>

#include "trace/trace.hpp"

namespace npe::detail::trace {

/// Adds one file's records, in any dialect, to a trace that is not yet normalised.
/// `chip` is the one in the file's name, for records that name none.
void read_trace_file(const std::filesystem::path& file, std::optional<int> chip, Trace& trace,
                     const Control& control = {1});

}  // namespace npe::detail::trace
