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

/// A call on each of several chips, as the total counts it.
struct CountedLaunch {
  std::vector<std::int64_t> calls;
  double visible = 1;  ///< The share of it that no earlier call overlaps.
  std::optional<double> measured_ns;
  std::optional<double> idle_ns;
  bool is_selected = true;
};

struct Total {
  RunTotal run;
  std::vector<RunShare> ops;  ///< In the order of the set's.
  std::vector<RunShare> unmodelled;
  std::vector<CountedLaunch> launches;  ///< Also those that a selection leaves out.
};

/// The time that a user waits for the set's stretch. `times` are by op, and may be left out.
Total total_of(const OpSet& set, const std::vector<OpTimes>& times);

}  // namespace npe::detail::graph
