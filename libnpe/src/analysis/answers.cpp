#include "analysis/answers.hpp"

#include <array>
#include <cmath>
#include <cstdlib>

#include "findings/advice.hpp"
#include "findings/gain.hpp"
#include "findings/optimize.hpp"
#include "findings/verdict.hpp"
#include "ops/change.hpp"
#include "ops/op.hpp"
#include "program/step_cursor.hpp"
#include "run/common_op.hpp"
#include "search/alone.hpp"
#include "search/estimate.hpp"
#include "support/disk_cache.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"
#include "writers/results.hpp"
#include "writers/timeline.hpp"

namespace npe::detail::analysis {
namespace {

Warnings warnings_of(const run::LoadedOp& op, Model model, const Control& control) {
  Warnings warnings = op.warnings;
  const reconstruct::Evidence& evidence = op.unchanged().evidence;
  const auto outcome = op.unchanged().outcome({model, false}, control);
  if (!findings::is_far_off({op.unchanged().program, evidence, *outcome})) return warnings;
  warnings.add("prediction-far-off", [&] {
    return fmt::format(
        "the simulation gives {} cycles, but {} were measured. The trace probably lacks traffic or "
        "hides waits, or --device is wrong. Use only the measured figures; the op gets no verdict "
        "and no advice",
        outcome->end, evidence.measured_cycles.value_or(0));
  });
  return warnings;
}

// The shortest and the longest draw of the multicasts' backoff, as shares of the op's time.
std::optional<std::array<double, 2>> spread_of_draws(const run::Run& run) {
  std::optional<std::array<double, 2>> spread;
  run.for_each_sample([&](double /*weight*/, const run::Run& sample) {
    const std::vector<engine::Draw>& draws = sample.outcome.draws;
    if (draws.empty()) return;
    const auto end = static_cast<double>(sample.outcome.end);
    const auto [least, most] = spread.value_or(std::array{1.0, 1.0});
    spread = {std::min(least, static_cast<double>(draws.front().end) / end),
              std::max(most, static_cast<double>(draws.back().end) / end)};
  });
  return spread;
}

// In time and not in cycles, since a change may bring another clock.
void add_gain(const run::LoadedOp& op, const run::Run& after, const Control& control,
              OpResult& result) {
  const Model model = after.outcome.model;
  const auto outcome = op.unchanged().outcome({model, false}, control);
  const run::Run before{op.unchanged().program, op.unchanged().evidence, *outcome};
  const double clock_ghz = before.device().constants.clock_ghz;
  const Cycle cycles = before.evidence.padded(before.outcome.end);
  result.baseline_cycles = cycles;
  result.baseline_clock_ghz = clock_ghz;
  result.gain_is_lower_bound = findings::may_hide_waits(after);
  if (result.predicted_cycles == 0) return;
  const double speedup = static_cast<double>(cycles) /
                         static_cast<double>(result.predicted_cycles) *
                         (result.clock_ghz / clock_ghz);
  result.speedup = speedup;

  std::array<findings::Ends, 2> ends{};
  ends[0].fill(before.outcome.end);
  ends[1].fill(after.outcome.end);
  // Samples that have settled show already that chance moves a long op little.
  const bool has_settled = op.is_sampled && op.unchanged().is_sampled;
  const bool is_certain =
      has_settled || (findings::is_certain(before) && findings::is_certain(after));
  run_parallel(is_certain ? 0 : 4, control, [&](std::size_t i, const Control& own) {
    const run::LoadedOp& side = i < 2 ? op.unchanged() : op;
    ends[i / 2][1 + (i % 2)] = side.end_of(static_cast<run::Reading>(1 + (i % 2)), model, own);
  });
  const findings::Gain gain = findings::gain_between(ends[0], ends[1], before);
  const bool has_other_kernels =
      op.call && std::ranges::any_of(op.changes, [](const Change& change) {
        return ops::changes_call(change) || change.to_device;
      });
  double margin = has_other_kernels ? findings::kernel_margin(speedup) : 1;
  if (op.call && !has_other_kernels && speedup != 1) margin = findings::card_margin(speedup);
  if (has_settled && has_other_kernels) margin *= 1 + threshold::kLeastGainError;
  result.speedup_range = {speedup * (gain.range[0] / gain.speedup) / margin,
                          speedup * (gain.range[1] / gain.speedup) * margin};
  if (speedup == 1) return;
  // The two runs draw apart, so their luck adds up as independent errors do.
  const auto [least_before, most_before] = spread_of_draws(before).value_or(std::array{1.0, 1.0});
  const auto [least_after, most_after] = spread_of_draws(after).value_or(std::array{1.0, 1.0});
  auto& [low, high] = *result.speedup_range;
  low = std::min(low, speedup / std::exp(std::hypot(std::log(least_before), std::log(most_after))));
  high =
      std::max(high, speedup * std::exp(std::hypot(std::log(most_before), std::log(least_after))));
}

// Advice on an op that is not understood would be a guess.
std::optional<std::string> reason_against_advice(const run::LoadedOp& op, Model model,
                                                 const Control& control) {
  const Warnings warnings = warnings_of(op, model, control);
  for (const char* code : {"events-lost", "processor-stops-early", "zero-bytes", "device-mismatch",
                           "prediction-far-off"}) {
    if (warnings.has(code)) return code;
  }
  if (op.evidence.has_inferred_waits && warnings.has("simulator-timestamps"))
    return "simulator-timestamps";
  return std::nullopt;
}

npe::Program shown_program(const npe::Run& run, const Control& control) {
  const run::LoadedOp& op = run.program().data();
  return op.is_sampled ? op.samples(run.data().model, control).front().second : run.program();
}

}  // namespace

DetailedRun::DetailedRun(const npe::Run& run, const Control& control)
    : op_(shown_program(run, control)),
      outcome_(op_.data().outcome({run.data().model, true}, control)) {
  if (program::is_rolled(op_.data().program))
    program::unroll(unrolled_.emplace(op_.data().program));
}

Findings findings_of(const npe::Program& program, Model model, const Control& control) {
  const run::LoadedOp& op = program.data();
  const auto find = [&] {
    return npe::findings(simulate(program, {model, false}, control), true, control);
  };
  if (!op.call || op.baseline || !op.program.neighbours.empty()) return find();
  std::string key =
      fmt::format("findings {} {}", static_cast<int>(model), search::identity_of(*op.call));
  append_bytes(op.warnings.list(), key);
  if (std::optional<Findings> stored = load_value<Findings>(key)) return std::move(*stored);
  Findings found = find();
  store_value(key, found);
  return found;
}

OpResult result_of(const npe::Run& held, std::size_t most_links, const Control& control) {
  const run::LoadedOp& op = held.program().data();
  const run::Run run = view_of(held);
  OpResult result;
  result.name = op.label.name;
  result.id = op.label.id;
  result.metal_trace_id = op.label.metal_trace_id;
  result.files = op.label.files;
  if (op.alike_calls) result.alike_calls = op.alike_calls->calls();
  result.waits = op.evidence.has_inferred_waits ? "inferred" : "barriers";
  if (op.program.is_open_loop) result.waits = "recorded";
  std::vector<engine::ChipOutcome> free_ends;
  // Several chips keep the threads busy by themselves.
  const bool is_one_chip = op.program.chips.size() == 1;
  if (!is_one_chip) free_ends = op.free_ends(run.outcome, control);
  run_parallel(is_one_chip ? 2 : 1, control, [&](std::size_t task, const Control& own) {
    if (task == 1) {
      free_ends = op.free_ends(run.outcome, own);
    } else {
      run::add_statistics(run, result, most_links);
      const findings::Verdict verdict = findings::find_verdict(run);
      result.bottleneck = verdict.bottleneck;
      if (op.evidence.has_inferred_waits && op.evidence.measured_cycles)
        result.unexplained_pct = 100 * verdict.unexplained_share;
    }
  });
  run::add_congestion(run, free_ends, result);
  if (op.call) {
    result.l1_bytes = op.l1_bytes;
    const double time_ns = static_cast<double>(result.predicted_cycles) / result.clock_ghz;
    const auto [least_ns, most_ns] = op.call->data().range_around(time_ns);
    result.range_ns = {std::floor(least_ns), std::ceil(most_ns)};
    if (const auto flops = op.call->data().attributes->flops(op.call->data()))
      result.tflops = *flops / time_ns / 1000;
  }
  if (const auto spread = spread_of_draws(run)) {
    const double time_ns = static_cast<double>(result.predicted_cycles) / result.clock_ghz;
    const auto [least_ns, most_ns] = result.range_ns.value_or(std::array{time_ns, time_ns});
    result.range_ns = {std::floor(least_ns * (*spread)[0]), std::ceil(most_ns * (*spread)[1])};
  }
  for (const program::Neighbour& neighbour : op.program.neighbours)
    (result.ran_beside ? *result.ran_beside : result.ran_beside.emplace())
        .push_back(neighbour.name);
  writers::round_figures(result);
  result.clock_ghz = run.device().constants.clock_ghz;

  if (op.baseline) add_gain(op, run, control, result);
  result.warnings = warnings_of(op, run.outcome.model, control).list();
  if (result.unexplained_pct >= 100 * threshold::kFittedShare) {
    result.warnings.push_back(
        {"baseline-fitted",
         fmt::format("no transfer explains {:.0f}% of the measured time, so that share is taken "
                     "from the measurement and counted as compute or padding. The prediction would "
                     "match the measurement even on the wrong device",
                     result.unexplained_pct.value_or(0))});
  }
  return result;
}

}  // namespace npe::detail::analysis

namespace npe {

OpResult statistics(const Run& run, const Control& control) {
  return detail::analysis::result_of(run, SIZE_MAX, control);
}

std::vector<TransferResult> transfers(const Run& run, const Control& control) {
  return detail::run::list_transfers(detail::analysis::DetailedRun(run, control).view());
}

Findings findings(const Run& run, bool advise, const Control& control) {
  Findings found = detail::findings::describe_path(detail::analysis::view_of(run));
  const detail::run::LoadedOp& op = run.program().data();
  if (advise)
    found.advice_withheld = detail::analysis::reason_against_advice(op, run.data().model, control);
  if (advise && op.call) detail::search::add_op_advice(run, control, found);
  if (advise && !op.call && !found.advice_withheld)
    detail::findings::add_advice(op, run.data().model, control, found);
  detail::writers::round_figures(found);
  return found;
}

Optimum optimize(const Run& run, const SearchOptions& options, const Control& control) {
  const Run searched = run.program().data().is_sampled
                           ? simulate(detail::analysis::shown_program(run, control),
                                      {run.data().model, false}, control)
                           : run;
  return detail::findings::search_layouts(detail::analysis::view_of(searched), options, control);
}

void write_timeline(const Run& run, const std::filesystem::path& file,
                    const TimelineOptions& options, const Control& control) {
  detail::writers::write_timeline(file, detail::analysis::DetailedRun(run, control).view(), options,
                                  control);
}

}  // namespace npe
