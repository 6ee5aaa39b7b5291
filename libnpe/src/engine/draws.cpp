#include "engine/draws.hpp"

#include <algorithm>
#include <numeric>

#include "support/thresholds.hpp"

namespace npe::detail::engine {

Draw draw_of(const Outcome& outcome) {
  Draw draw{outcome.end, std::vector<Cycle>(outcome.processors.size())};
  std::ranges::transform(outcome.processors, draw.processor_ends.begin(), &ProcessorOutcome::end);
  return draw;
}

bool Outcome::depends_on_backoff() const {
  return static_cast<double>(backoff_cycles) >
         threshold::kNotableBackoffShare * static_cast<double>(end);
}

Outcome median_draw(Outcome first, const EngineOptions& options, const RunOnce& run) {
  const std::int64_t affordable = threshold::kFlitsInAllDraws / (1 + first.delivered_flits);
  const auto count = static_cast<std::size_t>(
                         std::clamp(affordable, threshold::kLeastDraws, threshold::kMostDraws)) |
                     1U;
  EngineOptions other = options;
  other.keep_details = other.count_traffic = false;
  std::vector<Draw> draws{draw_of(first)};
  while (draws.size() < count) {
    other.seed = nth_seed(draws.size());
    draws.push_back(draw_of(run(other)));
  }
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t draw) { return draws[draw].end; });
  other = options;
  other.seed = nth_seed(order[count / 2]);
  Outcome median = order[count / 2] == 0 ? std::move(first) : run(other);
  std::ranges::stable_sort(draws, {}, &Draw::end);
  median.draws = std::move(draws);
  return median;
}

}  // namespace npe::detail::engine
