#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "npe/pipeline.hpp"
#include "run/run.hpp"

namespace npe::detail::writers {

/// Writes a ttnn-visualizer timeline. The outcome needs details, and the program must be unrolled.
void write_timeline(const std::filesystem::path& file, const run::Run& run,
                    const TimelineOptions& options, const Control& control);

/// tt-npe's name for an op's timeline, with characters that are unsafe in a file name replaced.
std::string timeline_stem(std::string name, std::optional<std::int64_t> id,
                          std::optional<std::uint64_t> metal_trace_id);

struct ManifestEntry {
  std::int64_t global_call_count = 0;
  std::string file;
};

void write_manifest(const std::filesystem::path& folder, const std::vector<ManifestEntry>& entries);

}  // namespace npe::detail::writers
