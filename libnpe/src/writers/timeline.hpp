#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "run/run.hpp"

namespace npe::detail {

struct TimelineOptions {
  bool compress = false;
  /// Doubled until the op has at most `most_steps`, since a browser must hold the whole file.
  Cycle step_cycles = 32;
  std::int64_t most_steps = 10'000;
  /// Per-link demand in bytes per cycle, as tt-npe writes it; ttnn-visualizer expects percent.
  bool demand_in_bytes = false;
  /// The format of ttnn-visualizer 0.32, for one chip.
  bool legacy = false;
  /// If not 0, an op with more steps is also written in pieces of this many.
  std::int64_t split_steps = 0;
};

/// Writes a ttnn-visualizer timeline. The outcome needs transfers and step times.
/// `check` is called now and then, and may throw to stop.
void write_timeline(const std::filesystem::path& file, const Run& run, const OpResult& result,
                    const std::vector<std::span<const TransferRecord>>& transfers,
                    const TimelineOptions& options, const std::function<void()>& check);

/// tt-npe's name for an op's timeline, with characters that are unsafe in a file name replaced.
std::string timeline_stem(std::string name, std::optional<std::int64_t> id,
                          std::optional<std::uint64_t> metal_trace_id);

struct ManifestEntry {
  std::int64_t global_call_count = 0;
  std::string file;
};

void write_manifest(const std::filesystem::path& folder, const std::vector<ManifestEntry>& entries);

}  // namespace npe::detail
