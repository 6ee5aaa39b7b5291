#include "findings/optimize.hpp"

#include <chrono>
#include <mutex>
#include <tuple>

#include "findings/layout_search.hpp"
#include "support/parallel.hpp"
#include "whatif/placement.hpp"

// Simulating is too slow to search with. So each try anneals a layout on the links' static loads,
// and one simulation then judges it.
namespace npe::detail::findings {

Optimum search_layouts(const run::Run& run, const SearchOptions& options, const Control& control) {
  const bool has_budget = options.budget_seconds >= 0 && options.budget_seconds <= 1e6;
  if (options.tries < 1 || !has_budget)
    throw InputError("a search needs at least one try, and a budget from 0 to 1000000 seconds");
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::duration<double>(options.budget_seconds);
  program::Program surveyed = run.program;
  const whatif::TilesAtWork& tiles_at_work = run.evidence.tiles_at_work;
  if (tiles_at_work) whatif::learn_harvesting(tiles_at_work(), surveyed);
  const TrafficMatrix traffic(surveyed);
  const bool changes_noc = options.change_noc && surveyed.device().noc_count > 1;
  Optimum optimum;
  std::tuple<Cycle, std::int64_t> best{run.outcome.end, -1};
  std::mutex mutex;
  const auto next_try = [&]() -> std::optional<std::int64_t> {
    const std::scoped_lock lock(mutex);
    const bool is_over =
        optimum.tries >= options.tries || (optimum.tries > 0 && Clock::now() > deadline);
    return is_over ? std::nullopt : std::optional(optimum.tries++);
  };
  const auto work = [&](std::size_t /*thread*/, const Control& own) {
    while (const auto index = next_try()) {
      // One try in four changes only NoCs, which is the smaller change to a kernel.
      const bool moves = options.move && (*index % 4 != 0 || !changes_noc);
      std::vector<Change> changes =
          anneal_layout(traffic, {moves, changes_noc}, options.seed, *index, [&] { own.report(); });
      program::Program program = run.program;
      for (const Change& change : changes) whatif::apply_change(change, program, tiles_at_work);
      const Cycle cycles =
          engine::simulate(program,
                           {.model = run.outcome.model,
                            .count_traffic = false,
                            .on_progress = engine::progress_of(run.evidence.measured_cycles, own)})
              .end;
      const std::scoped_lock lock(mutex);
      if (std::tuple(cycles, *index) >= best) continue;
      best = {cycles, *index};
      optimum.changes = std::move(changes);
    }
  };
  run_parallel(thread_count(control.jobs), control, work);
  return optimum;
}

}  // namespace npe::detail::findings
