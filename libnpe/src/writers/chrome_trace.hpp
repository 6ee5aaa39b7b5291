#pragma once

#include <filesystem>
#include <string>

#include "run/run.hpp"

namespace npe::detail::writers {

/// Writes one op's Chrome trace events, each after a comma, for a longer list to take in. The op
/// begins at `start_ns`. The outcome needs details, and the program must be unrolled.
void write_chrome_events(const std::filesystem::path& file, const run::Run& run,
                         const std::string& title, std::int64_t start_ns, const Control& control);

}  // namespace npe::detail::writers
