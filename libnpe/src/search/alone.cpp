#include "search/alone.hpp"

#include "findings/gain.hpp"
#include "run/loaded_op.hpp"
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
      : program_(program), op_(op), model_(model), control_(control) {}

  std::vector<Estimate> operator()(const std::vector<Timing*>& batch) {
    std::vector<std::optional<npe::Run>> runs(batch.size());
    std::vector<Estimate> estimates(batch.size());
    run_parallel(batch.size(), control_, [&](std::size_t i, const Control& own) {
      try {
        // The op as it stands has mostly been simulated already.
        const bool is_own = batch[i]->family.empty();
        runs[i] = npe::simulate(is_own ? program_ : npe::apply(program_, batch[i]->change),
                                {model_, false}, own);
      } catch (const InputError& error) {
        estimates[i].refusal = error.what();
      }
    });
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const std::optional<npe::Run>& run = runs[i];
      if (!run) continue;
      const npe::Op after = run->program().op().value_or(op_);
      estimates[i].time_ns =
          as_real(run->predicted_cycles()) / after.data().device.constants.clock_ghz;
      estimates[i].l1_bytes = run->program().data().l1_bytes;
      ranking.push_back(
          {batch[i]->change, after, estimates[i].time_ns, has_same_layouts(op_, after), run});
    }
    return estimates;
  }

  std::vector<Ranked> ranking;  // The op as it stands comes first.

 private:
  const npe::Program& program_;
  const npe::Op& op_;
  Model model_;
  const Control& control_;
};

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
  const double own_ns = ranking.empty() ? 0 : ranking[0].time_ns;
  std::erase_if(ranking, [&](const Ranked& one) {
    return &one != ranking.data() && one.time_ns <= own_ns &&
           one.time_ns > (1 - threshold::kEditShare) * own_ns;
  });
  std::ranges::stable_sort(ranking, {}, &Ranked::time_ns);
  return ranking;
}

void add_op_advice(const npe::Run& run, const Control& control, Findings& findings) {
  const std::optional<npe::Op> op = run.program().op();
  if (!op) return;
  const std::vector<Ranked> ranking = search_alone(run.program(), {}, run.data().model, control);
  findings.changes_tried = std::max<std::int64_t>(0, std::ssize(ranking) - 1);
  for (const Ranked& one : ranking) {
    const Cycle cycles = one.run ? one.run->predicted_cycles() : 0;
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
  const detail::search::SearchSettings settings{.moves_tensors = options.change_layouts,
                                                .lowers_precision = options.lower_precision,
                                                .tries = options.tries};
  std::vector<std::pair<Change, Run>> ranking;
  for (const detail::search::Ranked& one : search_alone(program, settings, Model::fast, control)) {
    // The op as it stands gets a baseline too, and so a speed-up of 1.
    if (one.run && one.run->program().baseline()) {
      ranking.emplace_back(one.change, *one.run);
    } else {
      ranking.emplace_back(one.change,
                           simulate(npe::apply(program, {}), {.keep_details = false}, control));
    }
  }
  return ranking;
}
