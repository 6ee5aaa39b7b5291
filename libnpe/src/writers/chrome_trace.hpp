#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "run/run.hpp"

namespace npe::detail {

/// Writes one op's Chrome trace events, each after a comma, for a longer list to take in. The op
/// begins at `start_ns`. The outcome needs step times and transfers.
void write_chrome_events(const std::filesystem::path& file, const Run& run, const OpResult& result,
                         std::int64_t start_ns, const std::function<void()>& check);

}  // namespace npe::detail
