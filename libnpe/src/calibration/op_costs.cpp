#include "calibration/op_costs.hpp"

#include <atomic>
#include <cmath>

#include "calibration/least_squares.hpp"
#include "engine/engine.hpp"
#include "ops/lower.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::calibration {
namespace {

// Kernels differ between releases of ttnn, so errors above this count by their size only.
constexpr double kOpKnee = 0.04;
// Each cost is also tied to where it starts, so that one which the ops hardly show stays there.
constexpr double kPullToStart = 0.05;
constexpr double kSmallCycles = 20;

Cycle math_end(const program::Program& program, const engine::Outcome& outcome) {
  Cycle end = 0;
  for (std::size_t i = 0; i < program.processors.size(); ++i) {
    if (program.processors[i].name.starts_with("TRISC"))
      end = std::max(end, outcome.processors[i].end);
  }
  return end;
}

}  // namespace

double timed_cycles_of(const MeasuredOp& measured, const program::KernelCosts& costs, Model model,
                       double work, const Control& control) {
  double cycles = 0;
  for (const auto& [weight, program] : ops::lower(measured.op.data(), costs, work).samples) {
    const engine::Outcome outcome = engine::simulate(
        program, {.model = model, .count_traffic = false, .on_progress = [&](Cycle /*now*/) {
                    control.report();
                  }});
    cycles += weight * static_cast<double>(measured.ends_with_math ? math_end(program, outcome)
                                                                   : outcome.end);
  }
  return std::max(1.0, cycles);
}

std::map<std::string, double> fit_op_costs(const std::vector<MeasuredOp>& ops, int rounds,
                                           const Control& control) {
  if (ops.empty()) return {};
  const program::KernelCosts& start = ops.front().op.target().data().costs;
  std::map<std::string, std::vector<std::size_t>> users;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const std::string& name : ops::lower(ops[i].op.data(), start, 0).costs_used)
      users[name].push_back(i);
  }
  // The residuals are the ops', and then each cost's pull.
  std::vector<std::string> names;
  std::vector<Parameter> parameters;
  for (auto& [name, affected] : users) {
    const double value = start.cycles.at(name);
    affected.push_back(ops.size() + names.size());
    names.push_back(name);
    parameters.push_back(
        {value, name == "op.matmul.pass" ? 0.4 : 2 + (0.12 * value), 0, 1e6, std::move(affected)});
  }

  std::atomic<std::int64_t> simulations = 0;
  const auto residuals = [&](const std::vector<double>& values,
                             const std::vector<std::size_t>& indices) {
    program::KernelCosts costs = start;
    for (std::size_t i = 0; i < values.size(); ++i) costs.cycles[names[i]] = values[i];
    std::vector<double> errors(indices.size());
    const auto report = [&](double /*share_done*/) {
      control.report(static_cast<double>(simulations));
    };
    run_parallel(indices.size(), {control.jobs, report}, [&](std::size_t i, const Control& own) {
      if (indices[i] >= ops.size()) {
        const std::size_t cost = indices[i] - ops.size();
        errors[i] = kPullToStart * std::log((values[cost] + kSmallCycles) /
                                            (parameters[cost].value + kSmallCycles));
        return;
      }
      const MeasuredOp& op = ops[indices[i]];
      errors[i] = std::log(timed_cycles_of(op, costs, Model::fast, threshold::kOpWorkInFits, own) /
                           op.cycles);
      ++simulations;
    });
    return errors;
  };
  const std::vector<double> values = fit_least_squares(
      parameters, std::vector<double>(ops.size() + names.size(), 1), kOpKnee, residuals, rounds);
  std::map<std::string, double> fitted;
  for (std::size_t i = 0; i < names.size(); ++i) fitted[names[i]] = values[i];
  return fitted;
}

}  // namespace npe::detail::calibration
