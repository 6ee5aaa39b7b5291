#include "calibration/op_costs.hpp"

#include <cmath>

#include "engine/engine.hpp"
#include "ops/lower.hpp"
#include "run/loaded_op.hpp"

namespace npe::detail::calibration {
namespace {

// A fit simulates each op once for each of its costs.
constexpr program::Budget kSlopeBudget{12'000, 5'000};
// Large enough to rise above the chaos of congestion.
constexpr double kCostStep = 1.25;
// A cost that takes less than this share of the time on every processor is not simulated.
constexpr double kLeastShare = 0.008;
// Processors that wait for each other may each add a cost to the critical path. Any effect beyond
// this many times what one of them spends is put down to chaos.
constexpr double kMostProcessorsInTurn = 2;

double end_of(const MeasuredOp& measured, const program::Program& program,
              const engine::Outcome& outcome) {
  if (!measured.ends_with_math) return static_cast<double>(outcome.end);
  Cycle end = 0;
  for (std::size_t i = 0; i < program.processors.size(); ++i) {
    if (program.processors[i].name.starts_with("TRISC"))
      end = std::max(end, outcome.processors[i].end);
  }
  return static_cast<double>(end);
}

// Of each processor, without its waits.
std::vector<double> busy_cycles_of(const std::vector<program::Sample>& samples) {
  std::vector<double> busy;
  for (const auto& [weight, program] : samples) {
    busy.resize(std::max(busy.size(), program.processors.size()));
    for (std::size_t i = 0; i < program.processors.size(); ++i) {
      Cycle cycles = program.processors[i].start;
      for (const program::Step& step : program.processors[i].steps)
        cycles += step.compute_cycles + step.call_cycles;
      busy[i] += weight * static_cast<double>(cycles);
    }
  }
  return busy;
}

}  // namespace

double timed_cycles_of(const MeasuredOp& measured, Model model, const Control& control) {
  const npe::Program program = run::make_program(measured.op, {});
  const run::LoadedOp& op = program.data();
  if (!op.is_sampled) return end_of(measured, op.program, *op.outcome({model, false}, control));
  double cycles = 0;
  for (const run::SampleRun& sample : op.sample_runs(model, control))
    cycles += sample.weight * end_of(measured, *sample.program, *sample.outcome);
  return std::max(1.0, cycles);
}

std::map<std::string, double> cost_slopes(const MeasuredOp& measured,
                                          const std::vector<std::string>& names,
                                          const Control& control) {
  const auto cycles_of = [&](const ops::LoweredOp& lowered) {
    double cycles = 0;
    for (const auto& [weight, program] : lowered.samples) {
      const engine::Outcome outcome = engine::simulate(
          program,
          {.count_traffic = false, .on_progress = [&](Cycle /*now*/) { control.report(); }});
      cycles += weight * end_of(measured, program, outcome);
    }
    return std::max(1.0, cycles);
  };
  program::KernelCosts costs = measured.op.target().data().costs;
  const ops::LoweredOp base = ops::lower(measured.op.data(), costs, kSlopeBudget);
  const double cycles = cycles_of(base);
  const std::vector<double> busy = busy_cycles_of(base.samples);
  std::map<std::string, double> slopes;
  for (const std::string& name : names) {
    if (!base.costs_used.contains(name)) continue;
    const double value = std::exchange(costs.cycles.at(name), costs.cycles.at(name) * kCostStep);
    const ops::LoweredOp changed = ops::lower(measured.op.data(), costs, kSlopeBudget);
    costs.cycles[name] = value;
    const std::vector<double> longer = busy_cycles_of(changed.samples);
    double added = 0;
    for (std::size_t i = 0; i < std::min(busy.size(), longer.size()); ++i)
      added = std::max(added, longer[i] - busy[i]);
    if (added < kLeastShare * (kCostStep - 1) * cycles) continue;
    const double growth = std::min(cycles_of(changed) - cycles, kMostProcessorsInTurn * added);
    slopes[name] = std::clamp(growth / cycles / (kCostStep - 1), 0.0, 1.0);
  }
  return slopes;
}

}  // namespace npe::detail::calibration
