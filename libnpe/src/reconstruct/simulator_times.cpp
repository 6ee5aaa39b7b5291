#include "reconstruct/simulator_times.hpp"

#include <algorithm>

#include "reconstruct/calls.hpp"
#include "support/median.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::reconstruct {
namespace {

// Kernels wait for their last transfer, and for what they read before they pass it on. No chip lets
// them do so this quickly.
bool waits_impossibly_little(const TracedProgram& traced) {
  std::int64_t waits = 0;
  std::int64_t early = 0;
  for (const std::vector<Call>& calls : list_calls(traced)) {
    for (std::size_t i = 0; i < calls.size(); ++i) {
      const program::Transfer& transfer = calls[i].transfer;
      const bool is_awaited = i + 1 == calls.size()
                                  ? transfer.is_unicast() && !transfer.posted
                                  : transfer.is_read() && !calls[i + 1].transfer.is_unicast();
      if (!is_awaited || transfer.only_signals()) continue;
      ++waits;
      const Cycle least_cycles = share_of(calls[i].alone_cycles, threshold::kLeastShareOfWait);
      early += calls[i].gap_cycles < least_cycles ? 1 : 0;
    }
  }
  return early > share_of(waits, threshold::kLateShare);
}

}  // namespace

bool starts_at_reset(const trace::Trace& trace) {
  return std::ranges::any_of(trace.first_timestamps, [](const auto& chip) {
    return chip.second > 0 && chip.second < threshold::kJustAfterResetCycles;
  });
}

void set_aside_simulator_times(trace::Trace& trace, TracedProgram& traced) {
  if (!trace.is_from_simulator && !(starts_at_reset(trace) && waits_impossibly_little(traced)))
    return;
  traced.evidence.measured_cycles.reset();
  for (ProcessorEvidence& processor : traced.evidence.processors) processor.measured_end.reset();
  traced.evidence.zone_cycles.clear();
  trace.warnings.add("simulator-timestamps", [&] {
    return fmt::format(
        "the trace comes from a functional simulator, where transfers take no time, so there is no "
        "measured time. The prediction counts each instruction as one cycle{}",
        traced.evidence.has_inferred_waits
            ? ". Barriers inside loops leave no gap in such a trace, so the prediction is probably "
              "too short, and the op gets no advice"
            : "");
  });
}

}  // namespace npe::detail::reconstruct
