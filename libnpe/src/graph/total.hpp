#pragma once

#include "graph/op_set.hpp"

namespace npe::detail::graph {

/// What analysing one of a set's ops gave.
struct OpTimes {
  std::optional<double> predicted_ns;  ///< None if it failed, or was not simulated.
  std::optional<double> traced_ns;     ///< What its trace shows.
  std::optional<double> start_ns;      ///< On its chip's clock, if it overlaps another traced op.
  /// What each chip's trace shows, if it has several.
  std::optional<std::vector<std::pair<int, double>>> traced_ns_by_chip;
  NPE_FIELDS(predicted_ns, traced_ns, start_ns, traced_ns_by_chip)
};

/// One call on its chip.
struct TimedCall {
  static constexpr std::int64_t kUnlisted = -1;

  std::int64_t call = 0;
  std::int64_t node = kUnlisted;  ///< Among the ops, and then the unmodelled ones.
  std::optional<double> measured_ns;
  std::optional<double> predicted_ns;
  std::optional<double> idle_ns;  ///< Of its chip, before it.
  double visible = 1;             ///< The share of it that no earlier call overlaps.
  double overlap_ns = 0;          ///< By how much it starts before the earlier calls have ended.

  double time_ns() const { return visible * measured_ns.value_or(predicted_ns.value_or(0)); }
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
  std::vector<TimedCall> merged_calls;  ///< One for each of `run.calls`.
  std::map<int, std::vector<TimedCall>> calls_by_chip;
};

/// The time that a user waits for the set's stretch. `times` are by op, and may be left out.
Total total_of(const OpSet& set, const std::vector<OpTimes>& times);

}  // namespace npe::detail::graph
