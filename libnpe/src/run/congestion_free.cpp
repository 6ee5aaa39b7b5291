#include <algorithm>

#include "run/run.hpp"
#include "support/parallel.hpp"

namespace npe::detail::run {

// The closed form differs a little from the routers even for a processor that is alone. So one that
// meets no other keeps its real times, and the difference is never taken for congestion.
std::vector<engine::ChipOutcome> congestion_free_ends(const Run& run, const Control& control,
                                                      std::optional<engine::Outcome> known) {
  const engine::Outcome& real = run.outcome;
  if (real.model == Model::none ||
      std::ranges::none_of(real.processors, &engine::ProcessorOutcome::is_contended))
    return real.chips;
  const engine::Outcome ideal =
      known ? std::move(*known)
            : engine::simulate(run.program,
                               {.model = Model::none,
                                .count_traffic = false,
                                .threads = thread_count(control.jobs),
                                .on_progress = [&](Cycle /*now*/) { control.report(1); }});
  std::vector<engine::ChipOutcome> chips(real.chips.size());
  for (std::size_t i = 0; i < real.processors.size(); ++i) {
    const engine::ProcessorOutcome& own =
        (real.processors[i].is_contended ? ideal : real).processors[i];
    engine::ChipOutcome& chip = chips[run.device().chip_index(run.program.processors[i].tile)];
    chip.end = chip.own_end = std::max({chip.own_end, own.end, own.last_completion});
    chip.last_data_arrival = std::max(chip.last_data_arrival, own.last_data_arrival);
  }
  for (std::size_t i = 0; i < chips.size(); ++i) {
    if (!run.program.routes.empty()) {  // Routers go on after the processors' own transfers.
      chips[i].end = std::max(chips[i].end, ideal.chips[i].end);
      chips[i].last_data_arrival = ideal.chips[i].last_data_arrival;
    }
    // The closed form serves a processor's transfers strictly in order, which can cost a little.
    chips[i].end = std::min(chips[i].end, real.chips[i].end);
    chips[i].own_end = std::min(chips[i].own_end, real.chips[i].own_end);
  }
  return chips;
}

}  // namespace npe::detail::run
