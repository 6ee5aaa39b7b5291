#pragma once

#include "graph/total.hpp"

namespace npe::detail::writers {

/// One call, with what places it in time.
struct LaneCall {
  std::int64_t call = 0;  ///< An index into the run's calls.
  std::string name;
  std::optional<std::int64_t> id;
  std::optional<std::string> source;
  std::optional<std::int64_t> node;  ///< Among the set's ops, and then its unmodelled ones.
  std::optional<double> measured_ns;
  std::optional<double> predicted_ns;
  double gap_ns = 0;      ///< Before it: measured, or modelled where the total's gaps are.
  double overlap_ns = 0;  ///< By how much it starts before the earlier calls have ended.
  double visible = 1;     ///< The share of it that no earlier call overlaps.
  std::optional<std::int64_t> l1_bytes;
  NPE_FIELDS(call, name, id, source, node, measured_ns, predicted_ns, gap_ns, overlap_ns, visible,
             l1_bytes)
};

/// The calls of one chip in their order, or those of the run as its total counts them.
struct Lane {
  std::optional<int> chip;
  std::vector<LaneCall> calls;
  /// Each with the position of the call that follows it.
  std::vector<std::pair<std::int64_t, std::string>> signposts;
  NPE_FIELDS(chip, calls, signposts)
};

/// The run's lane, and then one for each chip. `times` are as for graph::total_of.
std::vector<Lane> lanes_of(const graph::OpSet& set, const std::vector<graph::OpTimes>& times);

}  // namespace npe::detail::writers
