#include "run/readings.hpp"

#include <algorithm>

#include "engine/draws.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::run {

Cycle end_of_reading(program::Program program, reconstruct::Evidence evidence, Reading reading,
                     std::span<const Change> changes, Model model, const Control& control) {
  for (const auto& [at, doubt] : evidence.doubts) {
    Cycle& cycles = program.processors[at.processor].steps[at.step].compute_cycles;
    if (reading == Reading::light) cycles -= std::min(cycles, doubt.less_cycles);
    if (reading == Reading::heavy) cycles += doubt.more_cycles;
  }
  if (reading == Reading::light && evidence.may_only_flush(control))
    program::turn_barriers_into_flushes(program);
  for (const Change& change : changes) reconstruct::change_with_evidence(change, program, evidence);
  if (reading != Reading::likely) {
    const double nudge =
        reading == Reading::light ? threshold::kChaosNudge : -threshold::kChaosNudge;
    double& rate = program.system.device.constants.link_flits_per_cycle;
    rate *= rate * (1 + nudge) <= 1 ? 1 + nudge : 1 - (2 * nudge);
  }
  return engine::simulate(program,
                          {.model = model,
                           .count_traffic = false,
                           .seed = engine::nth_seed(static_cast<std::size_t>(reading)),
                           .on_progress = engine::progress_of(evidence.measured_cycles, control)})
      .end;
}

}  // namespace npe::detail::run
