#include "trace/survey.hpp"

#include <algorithm>

#include "npe/error.hpp"
#include "trace/normalise.hpp"
#include "trace/reader.hpp"

namespace npe::detail::trace {
namespace {

constexpr int kLargestSide = 128;

}  // namespace

void Sightings::add(const Trace& trace) {
  std::map<int, std::vector<char>> grids;
  for (const Stream& stream : trace.streams) {
    std::vector<char>& grid = grids[stream.chip];
    grid.resize(std::size_t{kLargestSide} * kLargestSide);
    const auto see = [&](PackedCoord at) {
      if (!at.present() || at.x >= kLargestSide || at.y >= kLargestSide) return;
      if (std::exchange(grid[(at.y * kLargestSide) + at.x], 1) == 0)
        tiles[stream.chip].insert(at.unpack());
    };
    see(PackedCoord::from(stream.core));
    for (const Event& event : stream.events) {
      has_large_sizes |= event.bytes > kOldSizeCap;
      // Older profilers write (0,0) for a stateful call's target.
      if (event.action < Action::read || event.action > Action::set_write_state) continue;
      see(event.remote);
      see(event.corner);
    }
  }
}

std::set<Coord> Sightings::tiles_of(const std::vector<int>& chips) const {
  std::set<Coord> all;
  for (const auto& [chip, own] : tiles) {
    if (chips.empty() || std::ranges::count(chips, chip) > 0) all.insert(own.begin(), own.end());
  }
  return all;
}

Sightings RunSurvey::note(const Trace& trace) {
  Sightings own;
  own.add(trace);
  const std::scoped_lock lock(mutex_);
  if (is_whole_) return own;
  files_.insert(trace.files.begin(), trace.files.end());
  sightings_.has_large_sizes |= own.has_large_sizes;
  for (const auto& [chip, tiles] : own.tiles)
    sightings_.tiles[chip].insert(tiles.begin(), tiles.end());
  return own;
}

const Sightings& RunSurvey::whole_run() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(is_whole_, true)) return sightings_;
  try {
    for (const OpFiles& op : find_ops(folder_.empty() ? "." : folder_).ops) {
      for (const OpFile& file : op.files) {
        if (file.run_host_id && !files_.contains(file.path.filename().string())) survey(file);
      }
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): what was seen so far still holds.
  }
  return sightings_;
}

void RunSurvey::survey(const OpFile& file) {
  Trace trace;
  try {
    read_trace_file(file.path, file.chip, trace);
  } catch (const InputError&) {
    return;  // It is reported if its op is analysed.
  }
  sightings_.add(trace);
}

}  // namespace npe::detail::trace
