#pragma once

#include <cstdint>
#include <vector>

#include "findings/advice.hpp"
#include "whatif/change.hpp"

namespace npe::detail {

struct SearchOptions {
  std::uint32_t seed = 0;
  double budget_seconds = 10;
  std::int64_t most_tries = INT32_MAX;
  bool may_move = true;
  bool may_change_noc = true;
};

struct Optimum {
  std::vector<Change> changes;  ///< Empty if nothing beat the program as it is.
  std::int64_t tries = 0;
};

/// Searches each processor's NoC and each core's place. The same seed and number of tries give the
/// same result, on any number of threads. The program's absorbed waits must have been removed.
Optimum optimize(const Run& run, const SearchOptions& options, const Effort& effort);

}  // namespace npe::detail
