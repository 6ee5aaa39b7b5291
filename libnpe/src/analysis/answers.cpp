#include "analysis/answers.hpp"

#include <array>
#include <cstdlib>

#include "findings/advice.hpp"
#include "findings/optimize.hpp"
#include "findings/verdict.hpp"
#include "program/step_cursor.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"
#include "writers/results.hpp"
#include "writers/timeline.hpp"

namespace npe::detail {
namespace {

// Padding must not hide the miss, so this takes the simulation's own end.
void warn_if_far_off(const Program& program, const Outcome& outcome, Warnings& warnings) {
  const Cycle measured = program.measured_cycles.value_or(0);
  const bool is_trace = !program.processors.empty() && program.processors.front().measured_end;
  if (!is_trace || outcome.model == Model::none ||
      static_cast<double>(std::abs(outcome.end - measured)) <=
          threshold::kFarOffShare * static_cast<double>(measured))
    return;
  warnings.add("prediction-far-off", [&] {
    return fmt::format(
        "the simulation gives {} cycles but {} were measured; the trace probably lacks traffic or "
        "hides waits on circular buffers, or the device is wrong. Treat this op's figures as rough",
        outcome.end, measured);
  });
}

// In time and not in cycles, since a change may bring another clock.
void add_gain(const Run& before, const Run& after, OpResult& result) {
  const double clock_ghz = before.device().constants.clock_ghz;
  const Cycle cycles = before.program.padded(before.outcome.end);
  result.baseline_cycles = cycles;
  result.baseline_clock_ghz = clock_ghz;
  result.gain_is_lower_bound = may_hide_waits(after);
  if (result.predicted_cycles == 0) return;
  result.speedup = static_cast<double>(cycles) / static_cast<double>(result.predicted_cycles) *
                   (result.clock_ghz / clock_ghz);
}

}  // namespace

DetailedRun::DetailedRun(const npe::Run& run, const Control& control)
    : op_(run.program()), outcome_(op_.data().outcome({run.data().model, true}, control)) {
  if (is_rolled(op_.data().program)) unroll(unrolled_.emplace(op_.data().program));
}

OpResult result_of(const npe::Run& held, std::size_t most_links, const Control& control) {
  constexpr std::array kWaitsNames{"barriers", "inferred", "recorded"};
  const LoadedOp& op = held.program().data();
  const Run run = view_of(held);
  OpResult result;
  result.name = op.label.name;
  result.id = op.label.id;
  result.metal_trace_id = op.label.metal_trace_id;
  result.files = op.label.files;
  result.waits = kWaitsNames[static_cast<std::size_t>(op.program.waits)];
  std::vector<ChipOutcome> free_ends;
  run_parallel(2, control, [&](std::size_t task, const Control& own) {
    if (task == 0) {
      free_ends = op.free_ends(run.outcome, own);
    } else {
      add_statistics(run, result);
      result.bottleneck = find_verdict(run).bottleneck;
    }
  });
  add_congestion(run, free_ends, result);
  keep_busiest_links(result, most_links);
  round_figures(result);
  result.clock_ghz = run.device().constants.clock_ghz;

  const npe::Run unchanged =
      op.baseline ? npe::simulate(*op.baseline, {run.outcome.model, false}, control) : held;
  if (op.baseline) add_gain(view_of(unchanged), run, result);
  Warnings warnings = op.warnings;
  warn_if_far_off(view_of(unchanged).program, unchanged.data(), warnings);
  result.warnings = warnings.list();
  return result;
}

}  // namespace npe::detail

namespace npe {

OpResult statistics(const Run& run, const Control& control) {
  return detail::result_of(run, SIZE_MAX, control);
}

std::vector<TransferResult> transfers(const Run& run, const Control& control) {
  return detail::list_transfers(detail::DetailedRun(run, control).view());
}

Findings findings(const Run& run, bool advise, const Control& control) {
  Findings found = detail::describe_path(detail::view_of(run));
  if (advise) detail::add_advice(detail::view_of(run), control, found);
  detail::round_figures(found);
  return found;
}

Optimum optimize(const Run& run, const SearchOptions& options, const Control& control) {
  return detail::search_layouts(detail::view_of(run), options, control);
}

void write_timeline(const Run& run, const std::filesystem::path& file,
                    const TimelineOptions& options, const Control& control) {
  detail::write_timeline(file, detail::DetailedRun(run, control).view(), options, control);
}

}  // namespace npe
