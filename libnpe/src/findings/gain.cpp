#include "findings/gain.hpp"

#include <algorithm>
#include <cmath>

#include "support/thresholds.hpp"

namespace npe::detail::findings {
namespace {

double ratio(Cycle before, Cycle after) {
  return static_cast<double>(std::max<Cycle>(1, before)) /
         static_cast<double>(std::max<Cycle>(1, after));
}

// A trace ends with its last record, though packets and an unseen engine may go on.
Cycle last_traced_end(const run::Run& run) {
  Cycle end = 0;
  for (std::size_t i = 0; i < run.program.processors.size(); ++i) {
    if (run.evidence.of(i).measured_end) end = std::max(end, run.outcome.processors[i].end);
  }
  return end;
}

// The measured time over the simulated one, or 1 if nothing was traced.
double miss_of(const run::Run& run) {
  const Cycle traced_end = last_traced_end(run);
  if (traced_end == 0 || !run.evidence.measured_cycles || run.outcome.model == Model::none)
    return 1;
  const Cycle measured = run.evidence.measured_cycles.value_or(0);
  return ratio(measured, std::clamp(measured, traced_end, run.outcome.end));
}

// Errors cancel in a change that does little.
double effect_of(double speedup) {
  return std::min(1.0, std::abs(std::log(speedup)) / std::log(threshold::kClearGain));
}

}  // namespace

double card_margin(double speedup) {
  return 1 + threshold::kLeastGainError + (effect_of(speedup) * threshold::kGainError);
}

double kernel_margin(double speedup) {
  return std::exp(threshold::kOpGainErrorShare * std::abs(std::log(speedup)));
}

bool is_certain(const run::Run& run) {
  return run.evidence.doubts.empty() &&
         std::ranges::none_of(run.outcome.processors, &engine::ProcessorOutcome::is_contended) &&
         !run.evidence.may_only_flush({});
}

Gain gain_between(const Ends& before, const Ends& after, const run::Run& unchanged) {
  const double speedup = ratio(before[0], after[0]);
  // What the simulation misses may go with the bottleneck, or stay whatever changes.
  const double miss = miss_of(unchanged);
  const Cycle fixed_cycles =
      device::whole_cycles(std::max(0.0, miss - 1) * static_cast<double>(before[0]));
  const auto [low, high] =
      std::minmax({speedup, ratio(before[1], after[1]), ratio(before[2], after[2]),
                   speedup * std::pow(miss, effect_of(speedup)),
                   ratio(before[0] + fixed_cycles, after[0] + fixed_cycles)});
  // Two more readings are a small sample of the chaos, so their spread counts once more.
  const double chaos = std::max(std::abs(std::log(ratio(before[1], after[1]) / speedup)),
                                std::abs(std::log(ratio(before[2], after[2]) / speedup)));
  const double margin = unchanged.evidence.is_traced ? card_margin(speedup)
                                                     : 1 + std::min(chaos, threshold::kGainError);
  return {speedup, {low / margin, high * margin}};
}

bool is_far_off(const run::Run& run) {
  return std::abs((1 / miss_of(run)) - 1) > threshold::kFarOffShare;
}

bool may_hide_waits(const run::Run& run) {
  const program::Program& program = run.program;
  const engine::Outcome& outcome = run.outcome;
  const auto last =
      std::ranges::max_element(outcome.processors, {}, &engine::ProcessorOutcome::end);
  if (last == outcome.processors.end() || !run.evidence.is_traced) return false;
  const program::Processor& own = program.processors[last - outcome.processors.begin()];
  Cycle in_long_gaps = 0;
  for (std::size_t i = 0; i < program.processors.size(); ++i) {
    const program::Processor& processor = program.processors[i];
    const bool is_its_engine = run.evidence.of(i).is_inferred && processor.tile == own.tile;
    if (&processor != &own && !is_its_engine) continue;
    for (const program::Step& step : processor.steps) {
      if (step.compute_cycles > threshold::kPromptCycles) in_long_gaps += step.compute_cycles;
    }
  }
  return program.is_open_loop || static_cast<double>(in_long_gaps) >
                                     threshold::kHiddenWaitShare * static_cast<double>(outcome.end);
}

}  // namespace npe::detail::findings
