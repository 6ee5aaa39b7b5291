#include "findings/advice.hpp"

#include <algorithm>
#include <cmath>

#include "findings/candidates.hpp"
#include "findings/excerpt.hpp"
#include "findings/gain.hpp"
#include "findings/verdict.hpp"
#include "npe/error.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::findings {
namespace {

constexpr const char* kIfComputeKeepsUp =
    ", if any computing on the data keeps up, which only profile_log_device.csv would show";

// Each call costs more under the profiler, which makes some changes look better than they are.
class Adviser {
 public:
  Adviser(const run::LoadedOp& op, const run::Run& unchanged, const Excerpt* excerpt,
          const Control& control)
      : op_(op),
        excerpt_(excerpt),
        model_(unchanged.outcome.model),
        control_(control),
        unchanged_(unchanged),
        tried_(excerpt != nullptr ? excerpt->program : unchanged.program),
        tried_evidence_(excerpt != nullptr ? excerpt->evidence : unchanged.evidence) {}

  void advise(Findings& findings) {
    std::vector<Trial> trials;
    for (const Candidate& candidate :
         candidates_for(excerpt_ != nullptr && op_.changes.empty() ? tried_ : op_.program))
      trials.push_back({candidate});
    if (trials.empty()) return;
    trials.emplace_back();  // No change.
    run_parallel(trials.size(), control_, [&](std::size_t i, const Control& own) {
      trials[i].ends[0] = end_of(trials[i], run::Reading::likely, own);
    });
    Trial before = std::move(trials.back());
    trials.pop_back();
    std::erase_if(trials, [](const Trial& trial) { return trial.ends[0] == kFailed; });
    findings.changes_tried = std::ssize(trials);
    keep_best(trials, before.ends[0]);
    if (trials.empty()) return;
    const bool computes = findings.critical_path.front().kind == "compute";
    if (computes && op_.evidence.is_traced)
      least_sure_speedup_ = threshold::kLeastSureSpeedupBesideComputing;

    trials.push_back(std::move(before));
    run_parallel(2 * trials.size(), control_, [&](std::size_t i, const Control& own) {
      const std::size_t reading = 1 + (i % 2);
      trials[i / 2].ends[reading] = end_of(trials[i / 2], static_cast<run::Reading>(reading), own);
    });
    std::vector<std::optional<Advice>> advice(trials.size() - 1);
    if (excerpt_ != nullptr)
      excerpt_cycles_ = run::end_of_reading(tried_, tried_evidence_, run::Reading::likely,
                                            op_.changes, model_, control_);
    run_parallel(advice.size(), control_, [&](std::size_t i, const Control& own) {
      advice[i] = advice_of(trials[i], trials.back().ends, own);
    });
    for (std::optional<Advice>& one : advice) {
      if (one) findings.advice.push_back(std::move(*one));
    }
  }

 private:
  static constexpr Cycle kFailed = INT64_MAX;

  struct Trial {
    Candidate candidate;
    Ends ends{};
  };

  Cycle end_of(const Trial& trial, run::Reading reading, const Control& control) const {
    std::vector<Change> changes = op_.changes;
    changes.push_back({.no_profiler = true});
    changes.push_back(trial.candidate.change);
    try {
      return run::end_of_reading(tried_, tried_evidence_, reading, changes, model_, control);
    } catch (const SimulationError&) {
      if (excerpt_ != nullptr) throw;
      return kFailed;  // The changed program is past a limit.
    } catch (const Error&) {
      return kFailed;  // The cores do not fit.
    }
  }

  static void keep_best(std::vector<Trial>& trials, Cycle before) {
    // A later change of a family is more work for the engineer, and must be clearly better.
    std::vector<Trial> best;
    for (Trial& trial : trials) {
      const auto beats = [&](Cycle other, double factor) {
        return static_cast<double>(other) >= factor * static_cast<double>(trial.ends[0]);
      };
      const std::string& family = trial.candidate.family;
      const bool repeats =
          (family == "noc" || family == "size") &&
          std::ranges::any_of(best, [&](const Trial& one) { return one.ends[0] == trial.ends[0]; });
      if (!beats(before, threshold::kLeastSpeedup) || repeats) continue;
      const auto rival = std::ranges::find_if(
          best, [&](const Trial& one) { return one.candidate.family == family; });
      if (rival == best.end()) {
        best.push_back(std::move(trial));
      } else if (beats(rival->ends[0], threshold::kLeastSureSpeedup)) {
        *rival = std::move(trial);
      }
    }
    std::ranges::stable_sort(best, {}, [](const Trial& trial) { return trial.ends[0]; });
    best.resize(std::min(best.size(), threshold::kMostAdvice));
    trials = std::move(best);
  }

  std::optional<Advice> advice_of(const Trial& trial, const Ends& before,
                                  const Control& control) const {
    Gain gain = gain_between(before, trial.ends, unchanged_);
    if (excerpt_ != nullptr) {
      const double margin =
          (1 + excerpt_->miss) * std::pow(gain.speedup, threshold::kExcerptGainErrorShare);
      gain.range = {gain.range[0] / margin, gain.range[1] * margin};
    }
    if (gain.range[0] < least_sure_speedup_) return std::nullopt;
    const auto [cycles, hides_waits] = time_after(trial.candidate.change, control);
    const bool is_conditional = op_.evidence.has_unseen_consumer && op_.evidence.has_inferred_waits;
    return Advice{trial.candidate.text + (is_conditional ? kIfComputeKeepsUp : ""),
                  trial.candidate.flags,
                  cycles,
                  gain.speedup,
                  hides_waits,
                  gain.range,
                  gain.speedup};
  }

  // As `npe whatif` gives it with the same flags, and whether waits may hide in it.
  std::pair<Cycle, bool> time_after(const Change& change, const Control& control) const {
    program::Program program = excerpt_ != nullptr ? tried_ : op_.program;
    reconstruct::Evidence evidence = excerpt_ != nullptr ? tried_evidence_ : op_.evidence;
    for (std::size_t i = 0; excerpt_ != nullptr && i < op_.changes.size(); ++i)
      reconstruct::change_with_evidence(op_.changes[i], program, evidence);
    reconstruct::change_with_evidence(change, program, evidence);
    const engine::Outcome outcome = engine::simulate(
        program, {.model = model_,
                  .count_traffic = false,
                  .on_progress = engine::progress_of(evidence.measured_cycles, control)});
    const double scale = excerpt_ != nullptr
                             ? static_cast<double>(op_.outcome({model_, false}, control)->end) /
                                   static_cast<double>(excerpt_cycles_)
                             : 1;
    return {device::whole_cycles(scale * static_cast<double>(outcome.end)),
            may_hide_waits({program, evidence, outcome})};
  }

  const run::LoadedOp& op_;
  const Excerpt* excerpt_;
  Model model_;
  const Control& control_;
  const run::Run& unchanged_;
  const program::Program& tried_;
  const reconstruct::Evidence& tried_evidence_;
  Cycle excerpt_cycles_ = 0;
  double least_sure_speedup_ = threshold::kLeastSureSpeedup;
};

// Leaves the cycles without padding, and the gains without the profiler.
void try_changes(const run::LoadedOp& op, Model model, const Control& control, Findings& findings) {
  const auto outcome = op.unchanged().outcome({model, false}, control);
  const run::Run unchanged{op.unchanged().program, op.unchanged().evidence, *outcome};
  if (const auto excerpt = excerpt_of(unchanged, control)) {
    try {
      Adviser(op, unchanged, &*excerpt, control).advise(findings);
      findings.tried_on_pct = 100 * excerpt->share;
      return;
    } catch (const Error&) {
      findings.advice.clear();  // A change may need the rounds that were cut off.
    }
  }
  Adviser(op, unchanged, nullptr, control).advise(findings);
}

void take_advice_of(const run::LoadedOp& common, Model model, const Control& control,
                    Findings& findings) {
  Findings shared = common.remembered_advice(model, control, [&] {
    Findings found =
        describe_path({common.program, common.evidence, *common.outcome({model, false}, control)});
    try_changes(common, model, control, found);
    return found;
  });
  findings.advice = std::move(shared.advice);
  findings.changes_tried = shared.changes_tried;
  findings.tried_on_pct = shared.tried_on_pct;
}

}  // namespace

void add_advice(const run::LoadedOp& op, Model model, const Control& control, Findings& findings) {
  if (op.common) {
    take_advice_of(op.common->data(), model, control, findings);
  } else {
    try_changes(op, model, control, findings);
  }
  // The ratio must be the one that the flags give, and a traced op has the profiler's cost in it.
  const Cycle before = op.evidence.padded(op.outcome({model, false}, control)->end);
  for (Advice& advice : findings.advice) {
    advice.predicted_cycles = op.evidence.padded(advice.predicted_cycles);
    const double speedup = static_cast<double>(before) /
                           static_cast<double>(std::max<Cycle>(1, advice.predicted_cycles));
    const double factor = speedup / std::exchange(advice.speedup, speedup);
    if (auto& range = advice.speedup_range) range = {factor * (*range)[0], factor * (*range)[1]};
  }
}

}  // namespace npe::detail::findings
