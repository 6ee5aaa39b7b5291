#include "search/alone.hpp"

#include "findings/gain.hpp"
#include "run/loaded_op.hpp"
#include "search/estimate.hpp"
#include "search/search.hpp"
#include "search/words.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::search {
namespace {

Steps steps_of(const npe::Op& op) {
  Steps run;
  Step& step = run.steps.emplace_back();
  std::tie(step.kind, step.op) = std::pair(StepKind::editable, op);
  for (const auto& named : op.inputs()) step.inputs.push_back({named.second});
  step.launches = {{op.function(), op, {0}, 1, {}}};
  return run;
}

bool has_same_layouts(const npe::Op& before, const npe::Op& after) {
  const auto is_same = [](TensorSpec left, TensorSpec right) {
    tensor::drop_idle_cores(left);
    tensor::drop_idle_cores(right);
    return left.memory == right.memory;
  };
  return std::ranges::equal(before.data().inputs, after.data().inputs, is_same) &&
         is_same(before.data().output(), after.data().output());
}

// Simulates each change as a what-if would, so that its printed command repeats its gain.
class WhatIfs {
 public:
  WhatIfs(const npe::Program& program, const npe::Op& op, Model model, const Control& control)
      : program_(program), op_(op), model_(model), control_(without_progress(control)) {}

  std::vector<Estimate> operator()(const std::vector<Timing*>& batch, bool may_be_rough) {
    std::vector<std::optional<npe::Program>> programs(batch.size());
    std::vector<Estimate> estimates(batch.size());
    run_parallel(batch.size(), control_, [&](std::size_t i, const Control& own) {
      try {
        // The op as it stands has mostly been simulated already.
        const npe::Program program =
            batch[i]->family.empty() ? program_ : npe::apply(program_, batch[i]->change);
        estimates[i] = estimate_of(program, may_be_rough, model_, own);
        programs[i] = program;
      } catch (const InputError& error) {
        estimates[i].refusal = error.what();
      }
    });
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const std::optional<npe::Program>& program = programs[i];
      if (!program) continue;
      const npe::Op after = program->op().value_or(op_);
      const Ranked one{batch[i]->change, after, estimates[i], has_same_layouts(op_, after),
                       *program};
      const auto [place, is_new] = places_.try_emplace(batch[i], ranking.size());
      is_new ? ranking.push_back(one) : void(ranking[place->second] = one);
    }
    return estimates;
  }

  std::vector<Ranked> ranking;  // The op as it stands comes first.

 private:
  const npe::Program& program_;
  const npe::Op& op_;
  Model model_;
  Control control_;
  std::map<const Timing*, std::size_t> places_;
};

// A rough time has lost to an exact one in the search, so it never goes before that.
void sort_by_time(std::vector<Ranked>& ranking) {
  std::array least_ns{HUGE_VAL, HUGE_VAL};  // Of all, and of those that keep the layouts.
  for (const Ranked& one : ranking) {
    if (one.estimate.is_rough) continue;
    least_ns[0] = std::min(least_ns[0], one.estimate.time_ns);
    if (one.keeps_layouts) least_ns[1] = std::min(least_ns[1], one.estimate.time_ns);
  }
  std::ranges::stable_sort(ranking, {}, [&](const Ranked& one) {
    return std::pair(std::max(one.estimate.time_ns, least_ns[one.keeps_layouts ? 1 : 0]),
                     one.estimate.is_rough);
  });
}

}  // namespace

// Half of the tries keep the layouts, so that the best config for the op's own is found too.
std::vector<Ranked> search_alone(const npe::Program& program, SearchSettings settings, Model model,
                                 const Control& control) {
  const std::optional<npe::Op> op = program.op();
  if (!op) throw InputError("only a ttnn op can be tuned; give its op file or report");
  const Steps run = steps_of(*op);
  WhatIfs what_ifs(program, *op, model, control);
  Timings timings(std::ref(what_ifs));
  const SearchSettings given = settings;
  settings.is_alone = true;
  for (const bool moves_tensors : {false, true}) {
    if (moves_tensors && !given.moves_tensors) break;
    settings.moves_tensors = moves_tensors;
    settings.tries = given.tries / (given.moves_tensors ? 2 : 1);
    if (moves_tensors) settings.tries = given.tries + 1 - std::ssize(what_ifs.ranking);
    Space space(run, settings, timings, control);
    Ledger ledger(space);
    search(space, ledger, control);
  }
  std::vector<Ranked> ranking = std::move(what_ifs.ranking);
  const double own_ns = ranking.empty() ? 0 : ranking[0].estimate.time_ns;
  std::erase_if(ranking, [&](const Ranked& one) {
    return &one != ranking.data() && one.estimate.time_ns <= own_ns &&
           one.estimate.time_ns > (1 - threshold::kEditShare) * own_ns;
  });
  if (settings.may_stay_rough) {
    for (Ranked& one : ranking) one.estimate.is_rough = false;
  }
  sort_by_time(ranking);
  return ranking;
}

void add_op_advice(const npe::Run& run, const Control& control, Findings& findings) {
  const std::optional<npe::Op> op = run.program().op();
  if (!op) return;
  const std::vector<Ranked> ranking = search_alone(run.program(), {}, run.data().model, control);
  findings.changes_tried = std::max<std::int64_t>(0, std::ssize(ranking) - 1);
  for (const Ranked& one : ranking) {
    const Cycle cycles = one.estimate.cycles;
    if (cycles <= 0 || cycles >= run.predicted_cycles()) break;
    if (&one != ranking.data() && !one.keeps_layouts) continue;
    const double speedup = as_real(run.predicted_cycles()) / as_real(cycles);
    const double margin = findings::kernel_margin(speedup) * (1 + threshold::kLeastGainError);
    findings.advice.push_back({fmt::format("{}", fmt::join(words_for(*op, one.op), "; ")),
                               flags_of(one.change), cycles, speedup, false,
                               std::array{speedup / margin, speedup * margin}});
    if (one.keeps_layouts) break;
  }
}

}  // namespace npe::detail::search

std::vector<std::pair<npe::Change, npe::Run>> npe::tune(const Program& program,
                                                        const TuneOptions& options,
                                                        const Control& control) {
  namespace search = detail::search;
  const search::SearchSettings settings{.moves_tensors = options.change_layouts,
                                        .lowers_precision = options.lower_precision,
                                        .tries = options.tries};
  std::vector<search::Ranked> found = search_alone(program, settings, Model::fast, control);
  const auto in_place = std::ranges::find_if(found, &search::Ranked::keeps_layouts) - found.begin();
  std::vector<const search::Ranked*> listed;
  for (std::int64_t rank = 0; rank < std::ssize(found); ++rank) {
    const search::Ranked& one = found[rank];
    const bool is_at_hand =
        !one.estimate.is_rough && (one.program.baseline() || !program.data().is_sampled);
    const bool is_wanted = options.listed > 0 ? rank < options.listed : rank == 0 || is_at_hand;
    if (is_wanted || rank == in_place) listed.push_back(&found[rank]);
  }
  std::vector<std::optional<Run>> runs(listed.size());
  detail::run_parallel(listed.size(), search::without_progress(control),
                       [&](std::size_t i, const Control& own) {
                         // The op as it stands gets a baseline too, and so a speed-up of 1.
                         const Program& changed = listed[i]->program;
                         runs[i] = simulate(changed.baseline() ? changed : npe::apply(program, {}),
                                            {.keep_details = false}, own);
                       });
  std::vector<std::pair<Change, Run>> ranking;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    const std::optional<Run>& run = runs[i];
    // One that is a little faster than its samples promised must not unseat what advice names.
    const search::Ranked& winner = found[listed[i]->keeps_layouts ? in_place : 0];
    if (run && run->predicted_cycles() >= winner.estimate.cycles)
      ranking.emplace_back(listed[i]->change, *run);
  }
  std::ranges::stable_sort(ranking, {},
                           [](const auto& one) { return one.second.predicted_cycles(); });
  return ranking;
}
