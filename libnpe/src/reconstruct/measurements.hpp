#pragma once

#include <map>
#include <vector>

#include "reconstruct/evidence.hpp"
#include "trace/clocks.hpp"

namespace npe::detail::reconstruct {

/// What was measured of one call, without its records.
struct Measurements {
  using Place = std::pair<int, Coord>;  ///< A chip and a core.
  std::vector<trace::Span> streams;
  std::vector<std::pair<Place, trace::Span>> compute_threads;  ///< In the order of their places.
  std::vector<Cycle> zone_cycles;
  std::map<int, Cycle> first_timestamps;
};

Measurements measurements_of(const trace::Trace& trace);

/// From the first record to the last, or to the end of the last compute thread.
Cycle measured_cycles_of(const Measurements& own, const program::Program& program);

/// Puts them in place of those in the evidence of `program`, which comes from a trace with the same
/// records. The padding is left to the caller.
void replace_measurements(const Measurements& own, const program::Program& program,
                          Evidence& evidence);

/// Likewise for the times of the steps. `old_times` are those of that other trace, by stream.
void replace_recorded_times(const trace::Trace& own,
                            const std::vector<std::vector<Cycle>>& old_times, Evidence& evidence);

}  // namespace npe::detail::reconstruct
