#include "reconstruct/reconstruct.hpp"

#include <algorithm>
#include <future>

#include "engine/draws.hpp"
#include "reconstruct/arrivals.hpp"
#include "reconstruct/barriers.hpp"
#include "reconstruct/bursts.hpp"
#include "reconstruct/handshakes.hpp"
#include "reconstruct/pipelines.hpp"
#include "reconstruct/replay.hpp"
#include "reconstruct/simulator_times.hpp"
#include "support/median.hpp"
#include "support/parallel.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::reconstruct {
namespace {

// A record is stamped on entry, so the gap after it holds both blocking and computing. This takes
// the blocking out as the simulation finds it, so the outcome is that of the program it leaves.
engine::Outcome simulate_and_remove_blocking(TracedProgram& traced, engine::EngineOptions options) {
  options.on_stall = [&](program::StepRef stalled, Cycle cycles) {
    std::vector<program::Step>& steps = traced.program.processors[stalled.processor].steps;
    const std::vector<bool>& has_no_end = traced.notes[stalled.processor].has_no_recorded_end;
    for (std::size_t i = stalled.step; has_no_end[i] && i + 1 < steps.size(); ++i) {
      program::Step& next = steps[i + 1];
      if (next.compute_cycles == 0 && next.call_cycles == 0) continue;
      next.compute_cycles -= std::min(cycles, next.compute_cycles);
      break;
    }
  };
  return engine::simulate(traced.program, options);
}

engine::Outcome simulate_beside_ideal(TracedProgram& traced, engine::EngineOptions options,
                                      std::optional<engine::Outcome>& ideal) {
  engine::StepsRead steps_read(traced.program.processors.size());
  std::atomic<bool> is_wanted = true;
  const auto stop_unless_wanted = [&](Cycle /*now*/) {
    if (!is_wanted) throw SimulationError("stopped");
  };
  auto follower = std::async(std::launch::async, [&] {
    return engine::simulate(traced.program, {.model = Model::none,
                                             .count_traffic = false,
                                             .on_progress = stop_unless_wanted,
                                             .follows = &steps_read});
  });
  options.leads = &steps_read;
  try {
    engine::Outcome outcome = simulate_and_remove_blocking(traced, options);
    ideal = follower.get();
    return outcome;
  } catch (...) {
    is_wanted = false;
    for (auto& count : steps_read) count = UINT32_MAX;
    throw;
  }
}

bool is_worth_a_second_thread(const program::Program& program) {
  constexpr std::size_t kLeastSteps = 50'000;
  std::size_t steps = 0;
  for (const program::Processor& processor : program.processors) steps += processor.steps.size();
  return program.chips.size() == 1 && program.processors.size() > 1 && program.neighbours.empty() &&
         steps >= kLeastSteps;
}

// Afterwards the program is much like one from a trace with barriers and semaphores.
void infer_waits(TracedProgram& traced, const Control& control) {
  Calls calls = list_calls(traced);
  const std::vector<Role> roles = find_bursts(traced, calls);
  time_on_idle_chip(traced, calls);
  TracedProgram probe = traced;
  add_barriers(probe, calls, GapUse::keep);
  time_by_simulation(std::move(probe.program), traced.evidence, calls, control);
  explain_slow_calls(roles, traced.program);
  time_on_idle_chip(traced, calls);
  add_barriers(traced, calls, GapUse::split);
  add_handshakes(traced, calls);
  add_arrival_waits(traced, calls);
}

void complete_recorded_waits(TracedProgram& traced, const Control& control) {
  if (traced.program.rectangles.empty()) return;
  Calls calls = list_calls(traced);
  time_on_idle_chip(traced, calls);
  time_by_simulation(traced.program, traced.evidence, calls, control);
  time_multicast_waits(traced, calls);
}

// On a core with several processors that move data, a long gap that nothing explains may be a wait
// of one for another.
void keep_doubts(TracedProgram& traced) {
  program::Program& program = traced.program;
  std::map<device::TileId, int> movers;
  for (const program::Processor& processor : program.processors)
    movers[processor.tile] +=
        std::ranges::any_of(processor.steps, &program::Step::is<program::Transfer>) ? 1 : 0;
  for (std::uint32_t index = 0; index < program.processors.size(); ++index) {
    const program::Processor& processor = program.processors[index];
    const bool may_wait = movers[processor.tile] > 1 && !traced.evidence.of(index).is_inferred;
    const std::vector<Estimate>& estimates = traced.notes[index].estimates;
    for (std::uint32_t step = 0; step < estimates.size(); ++step) {
      Doubt doubt = estimates[step].doubt;
      const Cycle beyond = processor.steps[step].compute_cycles - threshold::kPromptCycles;
      if (may_wait) doubt.less_cycles = std::max(doubt.less_cycles, beyond);
      if (doubt.less_cycles != 0 || doubt.more_cycles > 0)
        traced.evidence.doubts.emplace_back(program::StepRef{index, step}, doubt);
    }
  }
}

// How much nearer to the measured time `rival_end` is than `end`.
Cycle gain_in_fit(Cycle end, Cycle rival_end, Cycle measured) {
  return std::abs(end - measured) - std::abs(rival_end - measured);
}

// A writer that waits for its data has room for a barrier even if it only flushes. The measured
// time decides between the two, if it can. Flushes can win only where barriers take too long.
void consider_flushes(program::Program& program, Cycle measured, engine::Outcome& outcome,
                      const engine::EngineOptions& options) {
  if (outcome.end <= measured + share_of(measured, threshold::kModelError)) return;
  program::Program flushing = program;
  if (!program::turn_barriers_into_flushes(flushing)) return;
  engine::Outcome rival = engine::simulate(flushing, options);
  if (gain_in_fit(outcome.end, rival.end, measured) <=
      share_of(measured, threshold::kWorthExplainingShare))
    return;
  program = std::move(flushing);
  outcome = std::move(rival);
}

}  // namespace

Reconstruction reconstruct(trace::Trace& trace, const device::System& system, Replay replay,
                           const RunOptions& options, const Control& control,
                           std::vector<program::Neighbour> neighbours) {
  TracedProgram traced = replay_trace(trace, system, replay, options.keep_details);
  program::Program& program = traced.program;
  Evidence& evidence = traced.evidence;
  set_aside_simulator_times(trace, traced);
  if (evidence.measured_cycles) program.neighbours = std::move(neighbours);
  const bool infers = evidence.has_inferred_waits;
  if (infers) infer_waits(traced, control);
  if (traced.may_have_pipelines) {
    if (!infers) complete_recorded_waits(traced, control);
    add_pipelines(traced);
    keep_doubts(traced);
  }

  const Model model = model_for(evidence, options.model);
  const engine::EngineOptions engine{
      .model = model,
      .keep_details = options.keep_details,
      .threads = thread_count(control.jobs),
      .on_progress = engine::progress_of(evidence.measured_cycles, control)};
  std::optional<engine::Outcome> ideal;
  engine::Outcome outcome =
      !infers && model != Model::none && engine.threads > 1 && is_worth_a_second_thread(program)
          ? simulate_beside_ideal(traced, engine, ideal)
          : simulate_and_remove_blocking(traced, engine);
  if (infers && evidence.measured_cycles)
    consider_flushes(program, *evidence.measured_cycles, outcome, engine);
  engine::add_draws(program, engine, outcome);
  evidence.pad_to_measurement(outcome.end);
  for (ProcessorEvidence& processor : evidence.processors) {
    if (!options.keep_details || !evidence.measured_cycles) processor.recorded = {};
  }
  return {std::move(program), std::move(evidence), std::move(outcome), std::move(ideal)};
}

std::function<bool(const Control&)> flush_test(std::shared_ptr<const program::Program> program,
                                               const Evidence& evidence,
                                               const engine::Outcome& outcome) {
  if (!evidence.has_inferred_waits || !evidence.measured_cycles) return nullptr;
  struct Answer {
    std::timed_mutex mutex;
    std::optional<bool> fits;
  };
  return [program = std::move(program), measured = *evidence.measured_cycles, end = outcome.end,
          model = outcome.model, answer = std::make_shared<Answer>()](const Control& control) {
    const auto held = lock(answer->mutex, control);
    if (answer->fits) return *answer->fits;
    program::Program flushing = *program;
    const engine::EngineOptions options{.model = model,
                                        .count_traffic = false,
                                        .on_progress = engine::progress_of(measured, control)};
    return answer->fits.emplace(
        program::turn_barriers_into_flushes(flushing) &&
        gain_in_fit(end, engine::simulate(flushing, options).end, measured) >
            -share_of(measured, threshold::kWorthExplainingShare));
  };
}

}  // namespace npe::detail::reconstruct
