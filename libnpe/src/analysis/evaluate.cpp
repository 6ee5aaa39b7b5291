#include <algorithm>
#include <cstdlib>

#include "analysis/op.hpp"
#include "findings/bottleneck.hpp"
#include "inference/infer_waits.hpp"
#include "writers/chrome_trace.hpp"
#include "writers/names.hpp"
#include "writers/op_detail.hpp"

namespace npe::detail {
namespace {

constexpr int kLoadWindows = 48;

bool has_contenders(const Program& program) {
  return std::ranges::count_if(program.processors, [](const Processor& processor) {
           return std::ranges::any_of(processor.steps,
                                      [](const Step& step) { return is_transfer(step.kind); });
         }) > 1;
}

class Evaluator {
 public:
  Evaluator(LoadedOp op, const EvaluateOptions& options)
      : op_(std::move(op)), options_(options), extras_(options.extras) {
    evaluation_.result = std::move(op_.result);
  }

  Evaluation run() {
    if (op_.program.keeps_pace) infer_waits(op_.program, op_.system.device, options_.on_progress);
    // Pauses come from a run with contention, and a run without leaves them out.
    if (op_.program.keeps_pace && options_.model == Model::none) settle({});
    if (extras_.search || !extras_.changes.empty()) make_changes();

    const bool wants_times =
        !options_.timeline_file.empty() || !options_.chrome_file.empty() || wants_path();
    const bool wants_transfers =
        wants_times || options_.keep_transfers || extras_.offered_load_step_cycles > 0;
    Outcome outcome = settle({.model = options_.model,
                              .keep_transfers = wants_transfers,
                              .keep_step_times = wants_times});
    if (options_.on_outcome) options_.on_outcome(outcome);
    add_result(outcome);
    const Run run{op_.system, op_.program, outcome};
    if (extras_.offered_load_step_cycles > 0)
      evaluation_.offered_loads = offered_loads(run, extras_.offered_load_step_cycles);
    if (wants_times || options_.keep_transfers)
      add_details(run, group_by_transfer(outcome.transfers));
    return std::move(evaluation_);
  }

 private:
  bool wants_path() const { return extras_.findings || extras_.page_detail; }

  Outcome settle(EngineOptions engine) {
    engine.on_progress = options_.on_progress;
    Outcome outcome = simulate(op_.program, op_.system.device, engine);
    remove_absorbed_waits(op_.program, outcome);
    return outcome;
  }

  Effort effort() const {
    return {options_.model, options_.jobs, [this] { options_.on_progress(0); }};
  }

  void make_changes() {
    const Outcome baseline = settle({.model = options_.model});
    evaluation_.result.baseline_cycles = baseline.end;
    warn_if_far_off(baseline.end);
    if (extras_.search)
      evaluation_.optimum =
          optimize({op_.system, op_.program, baseline}, *extras_.search, effort());
    for (const Change& change : extras_.search ? evaluation_.optimum.changes : extras_.changes) {
      if (apply_change(change, op_.system, op_.program)) continue;
      op_.warnings.add("nothing-selected", [] {
        return "a change selects none of this op's transfers, or moves none of its cores; check "
               "its cores, processors, zones, "
               "types and banks";
      });
    }
  }

  // No real capture misses by a fifth, so beyond that the trace hides something.
  void warn_if_far_off(Cycle predicted) {
    const Program& program = op_.program;
    const Cycle measured = program.measured_cycles.value_or(0);
    const bool is_trace = !program.processors.empty() && program.processors.front().measured_end;
    if (!is_trace || options_.model == Model::none ||
        5 * std::abs(predicted - measured) <= measured)
      return;
    op_.warnings.add("prediction-far-off", [&] {
      return fmt::format(
          "{} cycles are predicted but {} were measured; the trace probably lacks traffic or hides "
          "waits on circular buffers, or the device is wrong. Treat this op's figures as rough",
          predicted, measured);
    });
  }

  void add_result(const Outcome& outcome) {
    std::optional<Outcome> second_run;
    if (options_.model != Model::none && has_contenders(op_.program)) {
      second_run = simulate(
          op_.program, op_.system.device,
          {.model = Model::none, .count_traffic = false, .on_progress = options_.on_progress});
    }
    const Outcome& unimpeded = second_run ? *second_run : outcome;
    const Run run{op_.system, op_.program, outcome};
    evaluation_.contended = outcome.chips;
    evaluation_.unimpeded = unimpeded.chips;
    OpResult& result = evaluation_.result;
    result.model = options_.model;
    result.waits = name_of(op_.program.waits);
    add_statistics(run, unimpeded, result);
    result.bottleneck = find_bottleneck(run, result);
    if (result.baseline_cycles) {
      result.gain_is_lower_bound = may_hide_waits(op_.program, outcome);
    } else {
      warn_if_far_off(outcome.end);
    }
    result.warnings = op_.warnings.list();
  }

  void add_details(const Run& run, const std::vector<std::span<const TransferRecord>>& transfers) {
    OpResult& result = evaluation_.result;
    const Effort work = effort();
    if (options_.keep_transfers) result.transfers = list_transfers(run, transfers);
    if (!options_.timeline_file.empty()) {
      write_timeline(options_.timeline_file, run, result, transfers, extras_.timeline, work.check);
      result.timeline_file = options_.timeline_file.filename().string();
    }
    if (!options_.chrome_file.empty()) {
      write_chrome_events(options_.chrome_file, run, result, options_.chrome_start_ns, work.check);
    }
    if (!wants_path()) return;
    const LoadGrid load(run, kLoadWindows);
    work.check();
    const std::vector<Charge> charges = charge_path(run, find_critical_path(run), load);
    result.findings = summarise_charges(run, charges, result.bottleneck);
    if (extras_.page_detail) evaluation_.page_detail = op_detail_json(run, load, charges);
    if (extras_.findings) add_advice(run, work, *result.findings);
  }

  LoadedOp op_;
  const EvaluateOptions& options_;
  const Extras& extras_;
  Evaluation evaluation_;
};

}  // namespace

Evaluation evaluate(LoadedOp op, const EvaluateOptions& options) {
  return Evaluator(std::move(op), options).run();
}

}  // namespace npe::detail
