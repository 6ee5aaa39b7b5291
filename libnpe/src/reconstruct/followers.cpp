#include "reconstruct/followers.hpp"

#include <algorithm>
#include <utility>

#include "support/median.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::reconstruct {
namespace {

std::int64_t count_until(const std::vector<Cycle>& times, Cycle time) {
  return std::ranges::upper_bound(times, time) - times.begin();
}

bool has_transfers(const program::Processor& processor) {
  return std::ranges::any_of(processor.steps, &program::Step::is<program::Transfer>);
}

}  // namespace

bool add_waits_for(TracedProgram& traced, std::uint32_t index, const std::vector<Cycle>& times,
                   const WaitFor& wait_for) {
  const program::Processor& processor = traced.program.processors[index];
  Insertions insertions(traced, index);
  std::vector<std::size_t> gaps;
  std::vector<Cycle> lags;
  std::size_t long_gaps = 0;
  const auto last_in = [&](std::size_t step) {
    return count_until(times, traced.recorded(index)[step].entered - 1);
  };
  for (std::size_t i = 0; i < processor.steps.size(); ++i) {
    const program::Step& step = processor.steps[i];
    if (step.compute_cycles <= threshold::kPromptCycles) continue;
    ++long_gaps;
    if (last_in(i) == 0 || times[last_in(i) - 1] <= insertions.gap_start(i)) continue;
    gaps.push_back(i);
    lags.push_back(traced.recorded(index)[i].entered - times[last_in(i) - 1]);
  }
  if (gaps.empty()) return false;
  // One long gap has nothing else to explain it. Among many, chance would scatter the lags.
  const bool steady = gaps.size() > 2 &&
                      static_cast<double>(spread(lags)) <=
                          threshold::kSteadyLagScatter * static_cast<double>(median(lags)) &&
                      2 * gaps.size() > long_gaps;
  if (long_gaps > 1 && median(lags) > threshold::kPromptCycles &&
      !(steady && has_transfers(processor)))
    return false;

  std::int64_t taken = 0;
  for (const std::size_t gap : gaps) {
    const std::int64_t count = last_in(gap);
    const program::Effect wait = wait_for(count - std::exchange(taken, count));
    insertions.turn_into_waits(gap, times[count - 1] - insertions.gap_start(gap), {wait});
  }
  insertions.apply();
  return true;
}

}  // namespace npe::detail::reconstruct
