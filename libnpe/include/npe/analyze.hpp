#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "npe/change.hpp"
#include "npe/error.hpp"
#include "npe/op_set.hpp"
#include "npe/result.hpp"
#include "npe/types.hpp"

namespace npe {

struct AnalyzeOptions {
  Model model = Model::fast;
  Replay replay = Replay::closed;
  /// A built-in name or a file. Empty: take it from the side files, else from the coordinates.
  std::string device;
  /// Threads; 0 means one per core. Results do not depend on it.
  int jobs = 0;
  /// The true size of transfers that the profiler capped at 8160 bytes; 0 if unknown.
  std::uint32_t saturated_bytes = 0;
  bool keep_transfers = false;
  /// Also find each op's critical path, and simulate changes that might speed it up.
  bool findings = false;
  /// Where to write ttnn-visualizer timelines and their manifest. Empty: write none.
  std::filesystem::path timeline_dir;
  bool compress_timelines = false;
  /// Called on the calling thread several times a second with the share done, from 0 to 1.
  /// Throwing from it stops the work, and the exception reaches the caller.
  std::function<void(double)> on_progress;
  /// Simulate each op with these changes, and give its time without them as the baseline.
  std::vector<Change> changes = {};  // NOLINT(readability-redundant-member-init): may be omitted.
  /// For the ops whose first file has one of these names, they take the place of `changes`.
  // NOLINTNEXTLINE(readability-redundant-member-init)
  std::map<std::string, std::vector<Change>> changes_by_file = {};
  /// Likewise, each of these takes the place of an op's call, which stays its baseline.
  std::map<std::string, Op> ops_by_file = {};  // NOLINT(readability-redundant-member-init)
  Selection selection = {};                    // NOLINT(readability-redundant-member-init)
  std::size_t most_links = SIZE_MAX;  ///< Each op lists only so many of its busiest links and NIUs.
};

/// Analyses all that an OpSet can be read from.
/// An op that fails is listed in Analysis::errors; an Error is thrown only when the path or the
/// options rule out every op.
Analysis analyze(const std::filesystem::path& path, const AnalyzeOptions& options = {});
/// The set was read with its own device, selection and `saturated_bytes`, so those of `options` are
/// not used.
Analysis analyze(const OpSet& ops, const AnalyzeOptions& options = {});

}  // namespace npe
