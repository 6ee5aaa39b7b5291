#include "reconstruct/reconstruct.hpp"

#include <algorithm>

#include "reconstruct/arrivals.hpp"
#include "reconstruct/barriers.hpp"
#include "reconstruct/hand_overs.hpp"
#include "reconstruct/replay.hpp"

namespace npe::detail {
namespace {

// A record is stamped on entry, so the gap after it holds both blocking and computing. This takes
// the blocking out as the simulation finds it, so the outcome is that of the program it leaves.
Outcome simulate_and_remove_blocking(TracedProgram& traced, EngineOptions options) {
  options.on_stall = [&](StepRef stalled, Cycle cycles) {
    std::vector<Step>& steps = traced.program.processors[stalled.processor].steps;
    const std::vector<bool>& has_no_end = traced.has_no_recorded_end[stalled.processor];
    for (std::size_t i = stalled.step; has_no_end[i] && i + 1 < steps.size(); ++i) {
      Step& next = steps[i + 1];
      if (next.compute_cycles == 0 && next.call_cycles == 0) continue;
      next.compute_cycles -= std::min(cycles, next.compute_cycles);
      break;
    }
  };
  return simulate(traced.program, options);
}

// Simulates the transfers at their recorded times, to learn when each would have completed.
void infer_waits(TracedProgram& traced, const Control& control) {
  Outcome probe = simulate_and_remove_blocking(
      traced, {.keep_details = true, .on_progress = progress_of(traced.program, control)});
  const Arrivals arrivals = find_arrivals(traced.program, probe);
  std::ranges::sort(probe.transfers, {},
                    [](const TransferRecord& record) { return std::tie(record.step, record.leg); });
  add_barriers(traced, probe);
  add_queue_waits(traced);
  add_arrival_waits(traced, arrivals);
}

}  // namespace

Reconstruction reconstruct(Trace& trace, const System& system, Replay replay,
                           const RunOptions& options, const Control& control) {
  TracedProgram traced = replay_trace(trace, system, replay, options.keep_details);
  Program& program = traced.program;
  const bool infers = program.waits == Waits::inferred;
  if (infers) infer_waits(traced, control);
  if (program.waits == Waits::barriers) add_queue_waits(traced);

  // The recorded gaps held contention, so inferred waits are measured against a run that has it.
  const Model model = infers && options.model == Model::none ? Model::fast : options.model;
  Outcome outcome =
      simulate_and_remove_blocking(traced, {.model = model,
                                            .keep_details = options.keep_details,
                                            .on_progress = progress_of(program, control)});
  if (infers && outcome.end > 0) {
    program.padding_factor =
        std::max(1.0, static_cast<double>(program.measured_cycles.value_or(0)) /
                          static_cast<double>(outcome.end));
  }
  for (Processor& processor : program.processors) {
    if (!options.keep_details) processor.recorded = {};
  }
  return {std::move(program), std::move(outcome)};
}

}  // namespace npe::detail
