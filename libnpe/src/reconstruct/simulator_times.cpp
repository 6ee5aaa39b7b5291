#include "reconstruct/simulator_times.hpp"

#include <algorithm>

#include "reconstruct/calls.hpp"
#include "support/median.hpp"
#include "support/thresholds.hpp"

namespace npe::detail {
namespace {

// Kernels wait for their last reads and writes, which no chip lets them do this quickly.
bool ends_impossibly_early(const Program& program) {
  std::int64_t kernels = 0;
  std::int64_t early = 0;
  for (const std::vector<Call>& calls : list_calls(program)) {
    if (calls.empty() || !calls.back().transfer.is_unicast() || calls.back().transfer.posted)
      continue;
    ++kernels;
    const Cycle least_cycles = share_of(calls.back().alone_cycles, threshold::kLeastShareOfWait);
    early += calls.back().gap_cycles < least_cycles ? 1 : 0;
  }
  return early > share_of(kernels, threshold::kLateShare);
}

}  // namespace

bool starts_at_reset(const Trace& trace) {
  return std::ranges::any_of(trace.first_timestamps, [](const auto& chip) {
    return chip.second > 0 && chip.second < threshold::kJustAfterResetCycles;
  });
}

void set_aside_simulator_times(Trace& trace, Program& program) {
  if (!trace.is_from_simulator && !(starts_at_reset(trace) && ends_impossibly_early(program)))
    return;
  program.measured_cycles.reset();
  for (Processor& processor : program.processors) processor.measured_end.reset();
  for (Zone& zone : program.zones) zone.measured_cycles.reset();
  trace.warnings.add("simulator-timestamps", [&] {
    return fmt::format(
        "the timestamps are a simulator's, on which transfers take no time, so there is no "
        "measured time. The prediction takes its instruction counts for cycles{}",
        program.waits == Waits::inferred
            ? ". Barriers within loops leave no gap there, so it is probably too short, and no "
              "advice is given"
            : "");
  });
}

}  // namespace npe::detail
