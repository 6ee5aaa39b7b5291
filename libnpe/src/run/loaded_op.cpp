#include "run/loaded_op.hpp"

#include <fmt/format.h>

#include <utility>

#include "ops/lower.hpp"
#include "program/neighbours.hpp"
#include "support/parallel.hpp"
#include "whatif/change.hpp"

namespace npe::detail::run {
namespace {

constexpr double kUncongestedShare = 0.03;
constexpr double kSteadyShare = 0.005;

std::shared_ptr<LoadedOp> new_op(std::shared_ptr<const program::Program> program, OpLabel label,
                                 Warnings warnings, std::optional<npe::Program> baseline,
                                 std::vector<Change> changes) {
  if (!warnings.has("constant-retired")) {
    for (const std::string_view name : program->device().retired_constants)
      device::warn_of_constant(name, warnings);
  }
  const device::Device& device = program->device();
  if (!device.assumptions.empty() && !warnings.has("device-assumed")) {
    warnings.add("device-assumed", [&] {
      return fmt::format(
          "only the tiles of {} are known, so {}. `npe devices soc_descriptor.yaml` prints that "
          "config, to correct and pass with --device",
          device.name, device.assumptions);
    });
  }
  auto op = std::make_shared<LoadedOp>(std::move(program));
  op->label = std::move(label);
  op->warnings = std::move(warnings);
  op->baseline = std::move(baseline);
  op->changes = std::move(changes);
  return op;
}

ops::LoweredOp lower_with(const npe::Op& call, const std::vector<Change>& changes,
                          const std::vector<program::Neighbour>& neighbours,
                          program::Budget budget) {
  ops::LoweredOp lowered = ops::lower(call.data(), call.target().data().costs, budget);
  for (program::Sample& sample : lowered.samples) {
    sample.program.neighbours = program::on_free_cores(neighbours, sample.program);
    if (lowered.samples.size() == 1) continue;
    // A sample has no place in time, so it meets them all from its start.
    for (program::Neighbour& neighbour : sample.program.neighbours) neighbour.start = 0;
  }
  for (Change change : changes) {
    change.to_device.reset();  // The call has it.
    for (program::Sample& sample : lowered.samples) {
      const Warnings warnings = whatif::apply_change(change, sample.program);
      if (&sample == lowered.samples.data()) lowered.warnings.merge(warnings);
    }
  }
  return lowered;
}

Cycle end_of_sample(const program::Program& program, Model model, const Control& control) {
  return engine::simulate(program, {.model = model,
                                    .count_traffic = false,
                                    .on_progress = [&](Cycle /*now*/) { control.report(); }})
      .end;
}

double weighted_cycles(const ops::LoweredOp& lowered, Model model, const Control& control) {
  double cycles = 0;
  for (const auto& [weight, sample] : lowered.samples)
    cycles += weight * static_cast<double>(end_of_sample(sample, model, control));
  return cycles;
}

bool agree(double left, double right, double share) {
  return std::abs(left - right) <= share * std::max(left, right);
}

}  // namespace

const LoadedOp::Samples& LoadedOp::samples(Model model, const Control& control) const {
  SampleMemory& memory = samples_by_model_[static_cast<std::size_t>(model)];
  const auto held = lock(memory.mutex, control);
  if (!memory.samples.empty() || !call) return memory.samples;
  Samples latest;
  program::settle([&, &op = *call](program::Budget budget) {
    latest.clear();
    ops::LoweredOp lowered = lower_with(op, changes, program.neighbours, budget);
    double work = 0;
    for (auto& [weight, sample] : lowered.samples) {
      work += program::work_of(sample);
      latest.emplace_back(weight, make_program(std::move(sample), label));
    }
    run_parallel(latest.size(), control, [&](std::size_t i, const Control& own) {
      latest[i].second.data().outcome({model, false}, own);
    });
    double cycles = 0;
    for (const auto& [weight, sample] : latest)
      cycles += weight * static_cast<double>(sample.data().outcome({model, false}, control)->end);
    if (!lowered.warnings.has("extrapolated")) return std::pair(cycles, 0.0);
    // Where congestion hardly counts, the far quicker model without it tells whether longer samples
    // would agree.
    double free_cycles = 0;
    for (const auto& [weight, sample] : latest)
      free_cycles +=
          weight * static_cast<double>(end_of_sample(sample.data().program, Model::none, control));
    ++budget.doublings;
    const bool is_settled =
        agree(cycles, free_cycles, kUncongestedShare) &&
        agree(free_cycles,
              weighted_cycles(lower_with(op, changes, program.neighbours, budget), Model::none,
                              control),
              kSteadyShare);
    return std::pair(cycles, is_settled ? 0 : work);
  });
  return memory.samples = std::move(latest);
}

std::optional<Cycle> LoadedOp::rough_cycles(Model model, const Control& control) const {
  if (!call || !program.neighbours.empty() ||
      (!is_sampled && program::work_of(program) <= program::kRoughWholeWork))
    return std::nullopt;
  const ops::LoweredOp lowered =
      lower_with(*call, changes, {}, {program::kRoughWholeWork, program::kRoughSampleWork});
  if (!lowered.warnings.has("extrapolated")) return std::nullopt;
  return device::whole_cycles(std::max(1.0, weighted_cycles(lowered, model, control)));
}

std::shared_ptr<const engine::Outcome> LoadedOp::outcome(const RunOptions& options,
                                                         const Control& control) const {
  if (common) return common->data().outcome(options, control);
  Memory& memory = by_model_[static_cast<std::size_t>(options.model)];
  const auto held = lock(memory.mutex, control);
  if (!memory.outcome && is_sampled) remember(extrapolate(sample_runs(options.model, control)));
  if (!memory.outcome || (options.keep_details && !memory.outcome->has_details)) {
    remember(engine::simulate(
        program, {.model = options.model,
                  .keep_details = options.keep_details,
                  .draws_again = true,
                  .threads = thread_count(control.jobs),
                  .on_progress = engine::progress_of(evidence.measured_cycles, control)}));
  }
  return memory.outcome;
}

std::vector<SampleRun> LoadedOp::sample_runs(Model model, const Control& control) const {
  std::vector<SampleRun> runs;
  for (const auto& [weight, sample] : samples(model, control))
    runs.push_back(
        {weight, &sample.data().program, sample.data().outcome({model, false}, control)});
  return runs;
}

void LoadedOp::remember(engine::Outcome outcome, std::optional<engine::Outcome> ideal) const {
  Memory& memory = by_model_[static_cast<std::size_t>(outcome.model)];
  if (ideal)
    memory.free_ends = congestion_free_ends({program, evidence, outcome}, {}, std::move(ideal));
  memory.outcome = std::make_shared<const engine::Outcome>(std::move(outcome));
}

std::vector<engine::ChipOutcome> LoadedOp::free_ends(const engine::Outcome& real,
                                                     const Control& control) const {
  if (common) return common->data().free_ends(real, control);
  if (is_sampled) {
    std::vector<SampleRun> runs = sample_runs(real.model, control);
    for (std::size_t i = 0; i < runs.size(); ++i) {
      auto ends = std::make_shared<engine::Outcome>();
      ends->chips =
          samples(real.model, control)[i].second.data().free_ends(*runs[i].outcome, control);
      runs[i].outcome = std::move(ends);
    }
    std::vector<engine::ChipOutcome> ends = extrapolate(runs).chips;
    for (std::size_t i = 0; i < ends.size(); ++i)
      ends[i] = {std::min({ends[i].end, real.chips[i].end, real.end}),
                 std::min(ends[i].own_end, real.chips[i].own_end)};
    return ends;
  }
  Memory& memory = by_model_[static_cast<std::size_t>(real.model)];
  const auto held = lock(memory.mutex, control);
  if (memory.free_ends.empty())
    memory.free_ends = congestion_free_ends({program, evidence, real}, control);
  return memory.free_ends;
}

Cycle LoadedOp::end_of(Reading reading, Model model, const Control& control) const {
  if (common) return common->data().end_of(reading, model, control);
  if (is_sampled) {
    double cycles = 0;
    for (const auto& [weight, sample] : samples(model, control))
      cycles += weight * static_cast<double>(sample.data().end_of(reading, model, control));
    return device::whole_cycles(cycles);
  }
  ReadingMemory& memory =
      by_model_and_reading_[static_cast<std::size_t>(model)][static_cast<std::size_t>(reading)];
  const auto held = lock(memory.mutex, control);
  if (!memory.end) {
    memory.end = call ? end_of_reading(program, evidence, reading, {}, model, control)
                      : end_of_reading(unchanged().program, unchanged().evidence, reading, changes,
                                       model, control);
  }
  return *memory.end;
}

Findings LoadedOp::remembered_advice(Model model, const Control& control,
                                     const std::function<Findings()>& find) const {
  const auto held = lock(advice_.mutex, control);
  std::unique_ptr<Findings>& found = advice_.by_model[static_cast<std::size_t>(model)];
  if (!found) found = std::make_unique<Findings>(find());
  return *found;
}

npe::Program make_program(std::shared_ptr<const program::Program> program, OpLabel label,
                          Warnings warnings, reconstruct::Evidence evidence) {
  const auto op = new_op(std::move(program), std::move(label), std::move(warnings), {}, {});
  op->evidence = std::move(evidence);
  return npe::Program(op);
}

npe::Program make_program(program::Program program, OpLabel label, Warnings warnings,
                          std::optional<npe::Program> baseline, std::vector<Change> changes,
                          reconstruct::Evidence evidence) {
  const auto op =
      new_op(std::make_shared<const program::Program>(std::move(program)), std::move(label),
             std::move(warnings), std::move(baseline), std::move(changes));
  op->evidence = std::move(evidence);
  return npe::Program(op);
}

npe::Program make_program(const npe::Op& call, OpLabel label, std::optional<npe::Program> baseline,
                          std::vector<Change> changes, std::vector<program::Neighbour> neighbours) {
  if (baseline && baseline->data().program.device().name == call.data().device.name)
    neighbours = baseline->data().program.neighbours;
  ops::LoweredOp lowered = lower_with(
      call, changes, neighbours,
      neighbours.empty() ? program::Budget{program::kWholeOpWork, program::kFirstSampleWork}
                         : program::kBudgetBesideOthers);
  const auto op =
      new_op(std::make_shared<const program::Program>(std::move(lowered.samples.front().program)),
             std::move(label), lowered.warnings, std::move(baseline), std::move(changes));
  op->call = call;
  op->l1_bytes = lowered.l1_bytes;
  op->is_sampled = lowered.samples.size() > 1;
  return npe::Program(op);
}

}  // namespace npe::detail::run
