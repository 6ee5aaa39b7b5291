#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "trace/folder.hpp"
#include "trace/trace.hpp"

namespace npe::detail::trace {

/// What traces show of the chips and the profiler that made them.
struct Sightings {
  std::map<int, std::set<Coord>> tiles;  ///< By chip: those that issue or are addressed.
  bool has_large_sizes = false;          ///< Above the cap of older profilers.

  void add(const Trace& trace);
  /// An empty list means all chips.
  std::set<Coord> tiles_of(const std::vector<int>& chips) const;
};

/// The sightings of a whole run. Few questions need them, so files that no op has read are read
/// only when one is asked. Safe to share between threads.
class RunSurvey {
 public:
  explicit RunSurvey(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Returns the trace's own.
  Sightings note(const Trace& trace);
  const Sightings& whole_run();

 private:
  void survey(const OpFile& file);

  std::filesystem::path folder_;
  std::mutex mutex_;
  std::set<std::string> files_;
  Sightings sightings_;
  bool is_whole_ = false;
};

}  // namespace npe::detail::trace
