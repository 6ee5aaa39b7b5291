#include "writers/run_lanes.hpp"

#include <algorithm>

namespace npe::detail::writers {
namespace {

// Those between the lane's calls, and the nearest at each end that no other call keeps from it.
void add_signposts(const graph::Flow& flow, Lane& lane) {
  const auto row_of = [&](std::int64_t call) { return flow.calls[call].report_row.value_or(-1); };
  const auto first_after = [&](std::int64_t row) {
    return std::ranges::upper_bound(flow.signposts, row, {}, &graph::Signpost::report_row);
  };
  if (lane.calls.empty() || flow.signposts.empty()) return;
  const std::int64_t first = lane.calls.front().call;
  const std::int64_t previous = flow.origins[first].previous;
  auto next = first_after(row_of(first));
  if (next != first_after(previous < 0 ? -1 : row_of(previous))) --next;
  for (std::int64_t i = 0; i < std::ssize(lane.calls); ++i) {
    for (; next != flow.signposts.end() && next->report_row < row_of(lane.calls[i].call); ++next)
      lane.signposts.emplace_back(i, next->name);
  }
  const auto later =
      std::ranges::find(flow.origins, lane.calls.back().call, &graph::Origin::previous);
  if (next != flow.signposts.end() &&
      (later == flow.origins.end() || next->report_row < row_of(later - flow.origins.begin())))
    lane.signposts.emplace_back(std::ssize(lane.calls), next->name);
}

Lane lane_of(const graph::OpSet& set, const RunTotal& run, std::optional<int> chip,
             const std::vector<graph::TimedCall>& calls) {
  Lane lane{chip, {}, {}};
  const bool models_gaps = run.gaps_are_modelled && !set.is_selection;
  bool is_under_way = false;
  for (const graph::TimedCall& one : calls) {
    const bool is_listed = one.node != graph::TimedCall::kUnlisted;
    if (!is_listed && set.is_selection) continue;
    const bool has_traced_gap = one.visible > 0 && std::exchange(is_under_way, true) && models_gaps;
    const Call& call = set.flow->calls[one.call];
    lane.calls.push_back(
        {one.call, call.name, call.id, call.source,
         is_listed ? std::optional(one.node) : std::nullopt, one.measured_ns, one.predicted_ns,
         has_traced_gap ? set.flow->origins[one.call].traced_gap_ns : one.idle_ns.value_or(0),
         one.overlap_ns, one.visible, call.l1_bytes});
  }
  add_signposts(*set.flow, lane);
  return lane;
}

}  // namespace

std::vector<Lane> lanes_of(const graph::OpSet& set, const std::vector<graph::OpTimes>& times) {
  const graph::Total total = total_of(set, times);
  std::vector<Lane> lanes{lane_of(set, total.run, std::nullopt, total.merged_calls)};
  for (const auto& [chip, calls] : total.calls_by_chip)
    lanes.push_back(lane_of(set, total.run, chip, calls));
  return lanes;
}

}  // namespace npe::detail::writers
