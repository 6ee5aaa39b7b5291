#pragma once

#include <vector>

#include "reconstruct/evidence.hpp"

// A *site* is one place in a kernel's code: its gaps on all cores and in all rounds. Its computing
// is the same each time, and what varies is waiting, as far as congestion can be.
namespace npe::detail::reconstruct {

/// A recorded gap that holds a wait and then computing. All count from the wait's start.
struct Visit {
  Cycle gap_cycles = 0;
  Cycle earliest_cycles = 0;  ///< The wait on an idle chip.
  Cycle likely_cycles = 0;    ///< The simulated wait.
  int round = 0;              ///< How often its processor has been here before.
  bool is_interrupted = false;
};

/// Whether the gaps are never too short for their waits.
bool has_room_for_waits(const std::vector<Visit>& site);

class SiteSplit {
 public:
  explicit SiteSplit(const std::vector<Visit>& site);

  /// Computing beyond the site's own is left where even the worst congestion cannot explain a gap.
  Cycle waiting_cycles(const Visit& visit) const;
  Doubt doubt() const { return doubt_; }

 private:
  Cycle compute_cycles_ = 0;
  Cycle most_delay_cycles_ = 0;
  Doubt doubt_;
};

}  // namespace npe::detail::reconstruct
