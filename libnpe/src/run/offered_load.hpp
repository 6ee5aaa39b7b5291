#pragma once

#include <array>
#include <vector>

#include "run/run.hpp"

// Load as tt-npe defines it, for the layer that replaces it. In each timestep in which a transfer
// is under way, it offers its uncontended rate to all of its links. A link's demand is the sum of
// those offers, and its utilisation is that demand capped at 100%. Of the transfers that queue at
// one source, the first two count as under way.
namespace npe::detail::run {

/// Of a mean over all links, in percent.
struct LoadFigure {
  double percent_cycles = 0;  ///< Its integral over time.
  double peak_pct = 0;
};

struct OfferedLoad {
  Cycle step_cycles = 1;
  std::array<LoadFigure, device::kMostNocs> noc_demand;
  std::array<LoadFigure, device::kMostNocs> noc_util;
  LoadFigure link_demand;
  LoadFigure link_util;
  LoadFigure multicast_util;
  LoadFigure niu_demand;
};

/// One for each chip, and at least one. Needs Outcome::transfers.
std::vector<OfferedLoad> offered_loads(const Run& run, Cycle step_cycles);

}  // namespace npe::detail::run
