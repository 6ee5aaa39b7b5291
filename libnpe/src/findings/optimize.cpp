#include "findings/optimize.hpp"

#include <chrono>
#include <mutex>
#include <tuple>

#include "findings/layout_search.hpp"
#include "support/parallel.hpp"

// Simulating is too slow to search with. So each try anneals a layout on the links' static loads,
// and one simulation then judges it.
namespace npe::detail {

Optimum optimize(const Run& run, const SearchOptions& options, const Effort& effort) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::duration<double>(options.budget_seconds);
  const TrafficMatrix traffic(run.program, run.device());
  Optimum optimum;
  std::tuple<Cycle, std::int64_t> best{run.outcome.end, -1};
  std::mutex mutex;
  const auto next_try = [&]() -> std::optional<std::int64_t> {
    const std::scoped_lock lock(mutex);
    const bool is_over =
        optimum.tries >= options.most_tries || (optimum.tries > 0 && Clock::now() > deadline);
    return is_over ? std::nullopt : std::optional(optimum.tries++);
  };
  const auto work = [&](std::size_t /*thread*/, const std::stop_token& /*stop*/) {
    while (const auto index = next_try()) {
      // One try in four changes only NoCs, which is the smaller change to a kernel.
      const bool moves = options.may_move && (*index % 4 != 0 || !options.may_change_noc);
      std::vector<Change> changes = anneal_layout(traffic, {moves, options.may_change_noc},
                                                  options.seed, *index, effort.check);
      System system = run.system;
      Program program = run.program;
      for (const Change& change : changes) apply_change(change, system, program);
      const Cycle cycles =
          simulate(program, system.device,
                   {.model = effort.model, .on_progress = [&](Cycle /*now*/) { effort.check(); }})
              .end;
      const std::scoped_lock lock(mutex);
      if (std::tuple(cycles, *index) >= best) continue;
      best = {cycles, *index};
      optimum.changes = std::move(changes);
    }
  };
  run_parallel(thread_count(effort.jobs), effort.jobs, work);
  return optimum;
}

}  // namespace npe::detail
