#include "engine/processors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "npe/error.hpp"

namespace npe::detail {

Processors::Processors(World& world, Network& network, Ethernet& ethernet, Outcome& outcome,
                       const EngineOptions& options)
    : world_(world),
      network_(network),
      ethernet_(ethernet),
      outcome_(outcome),
      keep_step_times_(options.keep_step_times),
      skips_pauses_(options.model == Model::none),
      states_(world.program.processors.size()) {
  outcome.processors.resize(states_.size());
  outcome.zones.resize(world.program.zones.size());
  for (const auto& [tile, semaphore, count] : world.program.initial_counts) {
    world.semaphores[world.semaphore_at(tile, semaphore)].value = count;
  }
  for (std::uint32_t id = 0; id < states_.size(); ++id) {
    const Processor& processor = world.program.processors[id];
    if (keep_step_times_) {
      outcome.processors[id].step_times.resize(processor.steps.size());
      outcome.processors[id].releasers.resize(processor.steps.size());
    }
    world.queue.schedule(processor.start, EventKind::processor, id);
  }
}

Processors::Queue Processors::queue_of(const Step& step) {
  if (step.kind == StepKind::read || step.kind == StepKind::wait_reads) return kReads;
  return step.atomic || step.kind == StepKind::wait_atomics ? kAtomics : kWrites;
}

void Processors::run(std::uint32_t id, Cycle now) {
  State& state = states_[id];
  const std::vector<Step>& steps = world_.program.processors[id].steps;
  for (; state.step < steps.size(); ++state.step) {
    const Step& step = steps[state.step];
    if (!state.entered) {
      state.entered = true;
      state.blocked_since = enter(id, step, now);
      if (state.blocked_since > now) {
        return world_.queue.schedule(state.blocked_since, EventKind::processor, id);
      }
    }
    state.blocked = !can_go_on(id, step);
    if (state.blocked) return;

    const Cycle blocked_cycles = now - state.blocked_since;
    ProcessorOutcome& result = outcome_.processors[id];
    result.time.waiting_cycles += blocked_cycles;
    if (step.kind == StepKind::wait_semaphore) result.semaphore_cycles += blocked_cycles;
    state.just_blocked_cycles += blocked_cycles;
    if (step.wait_is_in_next_gap) state.absorbable_cycles += blocked_cycles;
    if (keep_step_times_) result.step_times[state.step].left = now;
    perform(id, step, now);
    state.entered = false;
  }
}

// Returns when the step's computing and call are over.
Cycle Processors::enter(std::uint32_t id, const Step& step, Cycle now) {
  State& state = states_[id];
  ProcessorOutcome& result = outcome_.processors[id];
  Cycle compute_cycles = 0;
  if (step.kind == StepKind::pause) {
    compute_cycles = pause_cycles(id, step);
    result.time.waiting_cycles += compute_cycles;
  } else if (step.compute_cycles > 0 || step.call_cycles > 0) {
    const Cycle absorbed = std::min(state.absorbable_cycles, step.compute_cycles);
    if (absorbed > 0) result.absorbed.push_back({state.step, absorbed, 0});
    state.behind_cycles += std::exchange(state.absorbable_cycles, 0) - absorbed;
    state.just_blocked_cycles = 0;
    compute_cycles = step.compute_cycles - absorbed;
    result.time.computing_cycles += compute_cycles;
  }
  (is_wait(step.kind) ? result.time.waiting_cycles : result.time.issuing_cycles) +=
      step.call_cycles;
  if (keep_step_times_) result.step_times[state.step].entered = now + compute_cycles;
  return now + compute_cycles + step.call_cycles;
}

Cycle Processors::pause_cycles(std::uint32_t id, const Step& step) {
  State& state = states_[id];
  const Cycle blocked = std::exchange(state.just_blocked_cycles, 0);
  if (skips_pauses_) return 0;
  if (!world_.program.keeps_pace) {
    if (blocked >= step.amount) return step.compute_cycles;
    return whole_cycles(static_cast<double>(step.compute_cycles) * static_cast<double>(blocked) /
                        static_cast<double>(step.amount));
  }
  state.behind_cycles += std::exchange(state.absorbable_cycles, 0);
  const Cycle absorbed = std::min(state.behind_cycles, step.compute_cycles);
  state.behind_cycles -= absorbed;
  outcome_.processors[id].absorbed.push_back({state.step, absorbed, blocked});
  return step.compute_cycles - absorbed;
}

bool Processors::can_go_on(std::uint32_t id, const Step& step) {
  const NocState& noc = states_[id].nocs[index_of(step.noc)];
  if (is_transfer(step.kind))
    return world_.program.open_loop() || noc.in_buffer[queue_of(step)] == 0;
  if (step.kind == StepKind::wait_departures) return noc.not_departed <= step.amount;
  if (step.kind != StepKind::wait_semaphore) {
    return !is_wait(step.kind) || noc.in_flight[queue_of(step)] <= step.amount;
  }
  Semaphore& semaphore =
      world_.semaphores[world_.semaphore_at(world_.program.processors[id].tile, step.semaphore)];
  if (semaphore.value >= step.amount) return true;
  if (std::ranges::count(semaphore.waiters, id) == 0) semaphore.waiters.push_back(id);
  return false;
}

void Processors::perform(std::uint32_t id, const Step& step, Cycle now) {
  if (is_transfer(step.kind)) return issue(id, step, now);
  State& state = states_[id];
  ProcessorOutcome& result = outcome_.processors[id];
  const TileId tile = world_.program.processors[id].tile;
  switch (step.kind) {
    case StepKind::wait_semaphore:
      world_.semaphores[world_.semaphore_at(tile, step.semaphore)].value -= step.amount;
      break;
    case StepKind::signal: {
      const std::uint32_t semaphore = world_.semaphore_at(tile, step.semaphore);
      world_.semaphores[semaphore].last_raiser = {id, state.step};
      on_semaphore(semaphore, step.amount, now);
      break;
    }
    case StepKind::zone_begin:
      state.open_zones.push_back(result.time);
      break;
    case StepKind::zone_end: {
      ZoneOutcome& zone = outcome_.zones[step.target];
      const TimeSplit& before = state.open_zones.back();
      ++zone.count;
      zone.time.issuing_cycles += result.time.issuing_cycles - before.issuing_cycles;
      zone.time.waiting_cycles += result.time.waiting_cycles - before.waiting_cycles;
      zone.time.computing_cycles += result.time.computing_cycles - before.computing_cycles;
      state.open_zones.pop_back();
      break;
    }
    case StepKind::finish: {
      Cycle& chip_end = outcome_.chips[world_.device.chip_index(tile)].own_end;
      chip_end = std::max(chip_end, now);
      result.end = now;
      break;
    }
    default:
      break;
  }
}

void Processors::issue(std::uint32_t id, const Step& step, Cycle now) {
  NocState& noc = states_[id].nocs[index_of(step.noc)];
  const Queue queue = queue_of(step);
  ++noc.in_buffer[queue];
  if (!step.posted) ++noc.in_flight[queue];
  if (queue == kWrites) ++noc.not_departed;

  const bool is_send = step.kind == StepKind::send;
  const bool is_multicast = step.kind == StepKind::multicast;
  const TransferKind unicast =
      step.kind == StepKind::read ? TransferKind::read : TransferKind::write;
  const std::uint32_t target = is_send ? world_.program.routes[step.target][0].to : step.target;
  const std::uint32_t transfer = world_.transfers.add(
      {.processor = id,
       .step = states_[id].step,
       .flow = world_.flows.find(is_multicast ? TransferKind::multicast : unicast, step.noc,
                                 step.vc, world_.program.processors[id].tile, target),
       .semaphore = is_send ? kNone : step.semaphore,
       .leg = is_send ? 0 : kNone,
       .bytes = step.amount,
       .packets =
           cut_into_packets(step.atomic ? 0 : step.amount, step.packet_bytes, world_.constants),
       .posted = step.posted,
       .linked = step.linked,
       .tree_is_held = is_multicast && std::exchange(noc.holds_tree, step.linked),
       .issued = now});
  if (is_send) {
    ethernet_.send(transfer, now);
  } else {
    network_.submit(transfer, now);
  }
}

void Processors::unblock_if_ready(std::uint32_t id, StepRef releaser, Cycle now) {
  State& state = states_[id];
  if (!state.blocked || !can_go_on(id, world_.program.processors[id].steps[state.step])) return;
  state.blocked = false;
  if (keep_step_times_) outcome_.processors[id].releasers[state.step] = releaser;
  world_.queue.schedule(now, EventKind::processor, id);
}

void Processors::on_semaphore(std::uint32_t semaphore, std::int64_t count, Cycle now) {
  world_.semaphores[semaphore].value += count;
  // A processor stays listed after its wait; waking it for nothing is harmless.
  for (std::size_t i = 0; i < world_.semaphores[semaphore].waiters.size(); ++i) {
    unblock_if_ready(world_.semaphores[semaphore].waiters[i],
                     world_.semaphores[semaphore].last_raiser, now);
  }
}

void Processors::on_transfer(EventKind kind, const Transfer& transfer, Cycle now) {
  if (!transfer.is_processors_own()) return;
  const Step& step = world_.program.processors[transfer.processor].steps[transfer.step];
  NocState& noc = states_[transfer.processor].nocs[index_of(step.noc)];
  const Queue queue = queue_of(step);
  if (kind == EventKind::accepted) --noc.in_buffer[queue];
  if (kind == EventKind::departed && queue == kWrites) --noc.not_departed;
  if (kind == EventKind::completed && !step.posted) --noc.in_flight[queue];
  unblock_if_ready(transfer.processor, {transfer.processor, transfer.step}, now);
}

std::string Processors::describe_wait(std::uint32_t id) const {
  const Program& program = world_.program;
  const Processor& processor = program.processors[id];
  const Step& step = processor.steps[states_[id].step];
  const Coord at = world_.device.coord(processor.tile);
  std::string awaited = "its transfers";
  if (step.kind == StepKind::wait_semaphore) {
    const bool named = step.semaphore < program.semaphore_names.size();
    awaited = fmt::format(
        "{} (needs {}, has {})", named ? program.semaphore_names[step.semaphore] : "a semaphore",
        step.amount, world_.semaphores[world_.semaphore_at(processor.tile, step.semaphore)].value);
  }
  std::string core;
  if (world_.device.is_live_worker(at)) {
    const auto position = [](const std::vector<int>& lines, int line) {
      return std::ranges::find(lines, line) - lines.begin();
    };
    core = fmt::format("core ({},{}), ", position(world_.device.worker_columns(), at.x),
                       position(world_.device.worker_rows(), at.y));
  }
  return fmt::format("{} on {}tile ({},{}) of chip {} waits since cycle {} for {}", processor.name,
                     core, at.x, at.y, program.chips[world_.device.chip_index(processor.tile)],
                     states_[id].blocked_since, awaited);
}

void Processors::check_finished() const {
  constexpr std::size_t kMostListed = 8;
  std::vector<std::uint32_t> stuck;
  for (std::uint32_t id = 0; id < states_.size(); ++id) {
    if (states_[id].blocked) stuck.push_back(id);
  }
  if (stuck.empty()) return;
  // Those that stopped first are the cause; the others wait for them.
  std::ranges::stable_sort(stuck, {}, [&](std::uint32_t id) { return states_[id].blocked_since; });
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < std::min(stuck.size(), kMostListed); ++i) {
    lines.push_back(describe_wait(stuck[i]));
  }
  if (stuck.size() > kMostListed)
    lines.push_back(fmt::format("and {} more", stuck.size() - kMostListed));
  throw SimulationError(fmt::format("the program can never finish: {}", fmt::join(lines, "; ")));
}

}  // namespace npe::detail
