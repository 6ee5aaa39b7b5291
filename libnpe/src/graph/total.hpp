#pragma once

#include "graph/op_set.hpp"

namespace npe::detail::graph {

/// What analysing one of a set's ops gave.
struct OpTimes {
  std::optional<double> predicted_ns;  ///< None if it failed, or was not simulated.
  std::optional<double> traced_ns;     ///< What its trace shows.
  std::optional<double> start_ns;      ///< On its chip's clock, if it overlaps another traced op.
  NPE_FIELDS(predicted_ns, traced_ns, start_ns)
};

struct Total {
  RunTotal run;
  std::vector<RunShare> ops;  ///< In the order of the set's.
  std::vector<RunShare> unmodelled;
};

/// The time that a user waits for the set's stretch. `times` are by op, and may be left out.
Total total_of(const OpSet& set, const std::vector<OpTimes>& times);

}  // namespace npe::detail::graph
