#include "findings/advice.hpp"

#include <algorithm>

#include "findings/candidates.hpp"
#include "findings/gain.hpp"
#include "npe/error.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"
#include "whatif/change.hpp"

namespace npe::detail {
namespace {

constexpr const char* kIfComputeKeepsUp =
    ", if any computing on the data keeps up, which only profile_log_device.csv would show";

// Each call costs more under the profiler, which makes some changes look better than they are.
class Adviser {
 public:
  Adviser(const LoadedOp& op, Model model, const Control& control)
      : op_(op),
        model_(model),
        control_(control),
        unchanged_outcome_(op.unchanged().outcome({model, false}, control)),
        unchanged_{op.unchanged().program, *unchanged_outcome_} {}

  void advise(Findings& findings) {
    std::vector<Trial> trials;
    for (const Candidate& candidate : candidates_for(op_.program)) trials.push_back({candidate});
    if (trials.empty()) return;
    trials.emplace_back();  // No change.
    run_parallel(trials.size(), control_, [&](std::size_t i, const Control& own) {
      trials[i].ends[0] = end_of(trials[i], Reading::likely, own);
    });
    Trial before = std::move(trials.back());
    trials.pop_back();
    std::erase_if(trials, [](const Trial& trial) { return trial.ends[0] == kFailed; });
    findings.changes_tried = std::ssize(trials);
    keep_best(trials, before.ends[0]);
    if (trials.empty()) return;
    const bool computes = findings.critical_path.front().kind == "compute";
    if (computes && op_.program.is_traced)
      least_sure_speedup_ = threshold::kLeastSureSpeedupBesideComputing;

    trials.push_back(std::move(before));
    run_parallel(2 * trials.size(), control_, [&](std::size_t i, const Control& own) {
      const std::size_t reading = 1 + (i % 2);
      trials[i / 2].ends[reading] = end_of(trials[i / 2], static_cast<Reading>(reading), own);
    });
    std::vector<std::optional<Advice>> advice(trials.size() - 1);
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

  Cycle end_of(const Trial& trial, Reading reading, const Control& control) const {
    std::vector<Change> changes = op_.changes;
    changes.push_back({.no_profiler = true});
    changes.push_back(trial.candidate.change);
    try {
      return end_of_reading(unchanged_.program, reading, changes, model_, control);
    } catch (const Error&) {
      return kFailed;  // The cores do not fit, or the changed program is past a limit.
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
    const Gain gain = gain_between(before, trial.ends, unchanged_);
    if (gain.range[0] < least_sure_speedup_) return std::nullopt;
    // Its time is that of `npe whatif` with the same flags.
    Program program = op_.program;
    apply_change(trial.candidate.change, program);
    const Outcome outcome = simulate(
        program,
        {.model = model_, .count_traffic = false, .on_progress = progress_of(program, control)});
    const bool is_conditional = program.has_unseen_consumer && program.waits == Waits::inferred;
    return Advice{trial.candidate.text + (is_conditional ? kIfComputeKeepsUp : ""),
                  trial.candidate.flags,
                  program.padded(outcome.end),
                  gain.speedup,
                  may_hide_waits({program, outcome}),
                  gain.range};
  }

  const LoadedOp& op_;
  Model model_;
  const Control& control_;
  std::shared_ptr<const Outcome> unchanged_outcome_;
  Run unchanged_;
  double least_sure_speedup_ = threshold::kLeastSureSpeedup;
};

}  // namespace

void add_advice(const LoadedOp& op, Model model, const Control& control, Findings& findings) {
  Adviser(op, model, control).advise(findings);
}

}  // namespace npe::detail
