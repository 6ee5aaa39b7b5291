#include "run/loaded_op.hpp"

#include <chrono>
#include <utility>

#include "run/run.hpp"

namespace npe::detail {
namespace {

// Another thread may be simulating this very run, and waiting for it must stay interruptible.
std::unique_lock<std::timed_mutex> lock(std::timed_mutex& mutex, const Control& control) {
  std::unique_lock held(mutex, std::defer_lock);
  while (!held.try_lock_for(std::chrono::milliseconds(50))) control.report();
  return held;
}

}  // namespace

std::shared_ptr<const Outcome> LoadedOp::outcome(const RunOptions& options,
                                                 const Control& control) const {
  Memory& memory = by_model_[static_cast<std::size_t>(options.model)];
  const auto held = lock(memory.mutex, control);
  if (!memory.outcome || (options.keep_details && !memory.outcome->has_details)) {
    remember(simulate(program, {.model = options.model,
                                .keep_details = options.keep_details,
                                .on_progress = progress_of(program, control)}));
  }
  return memory.outcome;
}

void LoadedOp::remember(Outcome outcome) const {
  Memory& memory = by_model_[static_cast<std::size_t>(outcome.model)];
  memory.outcome = std::make_shared<const Outcome>(std::move(outcome));
}

std::vector<ChipOutcome> LoadedOp::free_ends(const Outcome& real, const Control& control) const {
  Memory& memory = by_model_[static_cast<std::size_t>(real.model)];
  const auto held = lock(memory.mutex, control);
  if (memory.free_ends.empty()) memory.free_ends = congestion_free_ends({program, real}, control);
  return memory.free_ends;
}

Cycle LoadedOp::end_of(Reading reading, Model model, const Control& control) const {
  ReadingMemory& memory =
      by_model_and_reading_[static_cast<std::size_t>(model)][static_cast<std::size_t>(reading)];
  const auto held = lock(memory.mutex, control);
  if (!memory.end)
    memory.end = end_of_reading(unchanged().program, reading, changes, model, control);
  return *memory.end;
}

npe::Program make_program(Program program, OpLabel label, Warnings warnings,
                          std::optional<npe::Program> baseline, std::vector<Change> changes) {
  if (!warnings.has("constant-retired")) {
    for (const std::string_view name : program.device().retired_constants)
      warn_of_constant(name, warnings);
  }
  auto op = std::make_shared<LoadedOp>();
  op->program = std::move(program);
  op->label = std::move(label);
  op->warnings = std::move(warnings);
  op->baseline = std::move(baseline);
  op->changes = std::move(changes);
  return npe::Program(std::move(op));
}

}  // namespace npe::detail
