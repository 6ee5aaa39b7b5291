#include <algorithm>
#include <cstdlib>

#include "analysis/op.hpp"
#include "findings/bottleneck.hpp"

namespace npe::detail {
namespace {

// No real capture misses by a fifth, so beyond that the trace hides something.
void warn_if_far_off(const OpResult& result, Warnings& warnings) {
  const Cycle measured = result.measured_cycles.value_or(0);
  const bool recorded = !result.processors.empty() && result.processors.front().measured_end;
  if (!recorded || result.model == Model::none ||
      5 * std::abs(result.predicted_cycles - measured) <= measured) {
    return;
  }
  warnings.add("prediction-far-off", [&] {
    return fmt::format(
        "{} cycles are predicted but {} were measured; the trace probably lacks traffic or hides "
        "waits on circular buffers, or the device is wrong. Treat this op's figures as rough",
        result.predicted_cycles, measured);
  });
}

bool has_contenders(const Program& program) {
  return std::ranges::count_if(program.processors, [](const Processor& processor) {
           return std::ranges::any_of(processor.steps,
                                      [](const Step& step) { return is_transfer(step.kind); });
         }) > 1;
}

}  // namespace

Evaluation evaluate(LoadedOp op, const EvaluateOptions& options) {
  const Device& device = op.system.device;
  const bool wants_timeline = !options.timeline_file.empty();
  Outcome outcome = simulate(
      op.program, device,
      {.model = options.model,
       .keep_transfers = options.keep_transfers || wants_timeline || options.peak_window_cycles > 0,
       .keep_step_times = wants_timeline,
       .on_progress = options.on_progress});
  if (options.on_outcome) options.on_outcome(outcome);
  const auto check = [&] {
    if (options.on_progress) options.on_progress(outcome.end);
  };

  std::optional<Outcome> second_run;
  if (options.model != Model::none && has_contenders(op.program)) {
    remove_absorbed_waits(op.program, outcome);
    second_run = simulate(op.program, device,
                          {.model = Model::none, .on_progress = [&](Cycle /*now*/) { check(); }});
  }
  const Outcome& unimpeded = second_run ? *second_run : outcome;

  const Run run{op.system, op.program, outcome};
  Evaluation evaluation{std::move(op.result), outcome.chips, unimpeded.chips, {}};
  OpResult& result = evaluation.result;
  result.model = options.model;
  add_statistics(run, unimpeded, result);
  result.bottleneck = find_bottleneck(run, result);
  warn_if_far_off(result, op.warnings);
  result.warnings = op.warnings.list();
  if (options.peak_window_cycles > 0)
    evaluation.peaks = peak_loads(run, options.peak_window_cycles);
  if (!options.keep_transfers && !wants_timeline) return evaluation;

  const auto transfers = group_by_transfer(outcome.transfers);
  if (options.keep_transfers) result.transfers = list_transfers(run, transfers);
  if (wants_timeline) {
    write_timeline(options.timeline_file, run, result, transfers, options.timeline, check);
    result.timeline_file = options.timeline_file.filename().string();
  }
  return evaluation;
}

}  // namespace npe::detail
