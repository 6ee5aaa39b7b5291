#include "engine/draws.hpp"

#include <algorithm>

#include "support/median.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::engine {

Draw draw_of(const Outcome& outcome) {
  Draw draw{outcome.end, std::vector<Cycle>(outcome.processors.size())};
  std::ranges::transform(outcome.processors, draw.processor_ends.begin(), &ProcessorOutcome::end);
  return draw;
}

void add_draws(const program::Program& program, const EngineOptions& options, Outcome& outcome) {
  if (outcome.backoff_cycles <= share_of(outcome.end, threshold::kNotableBackoffShare)) return;
  const std::int64_t affordable = threshold::kFlitsInAllDraws / (1 + outcome.delivered_flits);
  const std::int64_t count = std::clamp(affordable, threshold::kLeastDraws, threshold::kMostDraws);
  std::vector<Draw>& draws = outcome.draws;
  draws.push_back(draw_of(outcome));
  // An odd number, so that one of them is the median.
  while (std::ssize(draws) < count || draws.size() % 2 == 0) {
    draws.push_back(draw_of(simulate(program, {.model = options.model,
                                               .count_traffic = false,
                                               .seed = nth_seed(draws.size()),
                                               .threads = options.threads,
                                               .on_progress = options.on_progress})));
  }
  std::ranges::stable_sort(draws, {}, &Draw::end);
}

}  // namespace npe::detail::engine
