#include "engine/processors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace npe::detail::engine {

Processors::Processors(SharedState& shared, Carrier& network, FabricRouters& fabric,
                       Outcome& outcome, const EngineOptions& options, std::span<State> states,
                       std::span<const std::uint32_t> own)
    : shared_(shared),
      network_(network),
      fabric_(fabric),
      outcome_(outcome),
      options_(options),
      states_(states.data()) {
  for (const std::uint32_t id : own) {
    const program::Processor& processor = shared.program.processors[id];
    shared.queue.schedule(processor.start, EventKind::processor, id);
    if (options.keep_details) outcome.processors[id].step_times.reserve(processor.steps.size());
    if (options.count_traffic)
      outcome.processors[id].stalls.reserve(std::min<std::size_t>(processor.steps.size() / 3, 16));
  }
}

void Processors::DoneInOrder::add(std::int64_t serial) {
  if (serial != count_) return early_.push(serial);
  for (++count_; !early_.empty() && early_.top() == count_; ++count_) early_.pop();
}

inline bool Processors::read_next_step(std::uint32_t id) {
  program::StepCursor& cursor = states_[id].cursor;
  const std::uint32_t read = cursor.index() + 1;
  while (options_.follows != nullptr &&
         (*options_.follows)[id].load(std::memory_order_acquire) <= read)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  const bool has_next = cursor.next();
  if (options_.leads != nullptr) (*options_.leads)[id].store(read + 1, std::memory_order_release);
  return has_next;
}

void Processors::run(std::uint32_t id, Cycle now) {
  State& state = states_[id];
  while (state.entered || read_next_step(id)) {
    if (!std::exchange(state.entered, true)) {
      state.blocked_since = enter(id, now);
      if (state.blocked_since > now) {
        return shared_.queue.schedule(state.blocked_since, EventKind::processor, id);
      }
    }
    state.blocked = !can_go_on(id);
    if (state.blocked) return;
    leave(id, now);
    perform(id, state.cursor.step(), now);
  }
  outcome_.processors[id].end = now;
}

// Returns when the step's computing and call are over.
Cycle Processors::enter(std::uint32_t id, Cycle now) {
  State& state = states_[id];
  const program::Step& step = state.cursor.step();
  ProcessorOutcome& result = outcome_.processors[id];
  const Cycle compute_cycles =
      step.compute_cycles + std::exchange(state.exit_cycles, step.exit_cycles());
  result.time.computing_cycles += compute_cycles;
  (step.is_wait() ? result.time.waiting_cycles : result.time.issuing_cycles) += step.call_cycles;
  if (options_.keep_details) result.step_times.push_back({now + compute_cycles, 0});
  return now + compute_cycles + step.call_cycles;
}

void Processors::leave(std::uint32_t id, Cycle now) {
  State& state = states_[id];
  ProcessorOutcome& result = outcome_.processors[id];
  state.entered = false;
  if (options_.keep_details) result.step_times.back().left = now;
  if (now == state.blocked_since) return;
  result.time.waiting_cycles += now - state.blocked_since;
  if (options_.count_traffic)
    result.stalls.push_back({state.cursor.index(), state.released_by, now});
  if (options_.on_stall) options_.on_stall({id, state.cursor.index()}, now - state.blocked_since);
}

Processors::CounterUse Processors::counter_use(std::uint32_t id, const program::Step& step) const {
  const device::TileId tile = shared_.program.processors[id].tile;
  if (const auto* wait = step.as<program::SemaphoreWait>())
    return {shared_.semaphore_at(tile, wait->semaphore), wait->count};
  if (const auto* signal = step.as<program::SemaphoreSignal>())
    return {shared_.semaphore_at(tile, signal->semaphore), 1};
  const auto& use = std::get<program::QueueStep>(step.effect);
  const bool is_room =
      use.call == program::QueueCall::reserve || use.call == program::QueueCall::pop;
  return {is_room ? SharedState::room_of(use.queue) : SharedState::data_of(use.queue), use.slots};
}

bool Processors::can_go_on(std::uint32_t id) {
  State& state = states_[id];
  const program::Step& step = state.cursor.step();
  if (const auto* transfer = step.as<program::Transfer>()) {
    const BufferState& buffer = state.nocs[device::index_of(transfer->noc)][transfer->buffer()];
    return buffer.accepted == buffer.issued || shared_.program.is_open_loop;
  }
  if (const auto* barrier = step.as<program::Barrier>()) {
    NocState& noc = state.nocs[device::index_of(barrier->noc)];
    const BufferState& buffer = noc[barrier->buffer()];
    const DoneInOrder& done =
        barrier->awaited == program::Awaited::departures ? noc.departed : buffer.completed;
    return buffer.issued - done.count() <= barrier->skips_latest;
  }
  if (!step.waits_for_others()) return true;
  const CounterUse use = counter_use(id, step);
  Counter& counter = shared_.counter(use.counter);
  if (counter.value >= use.count) return true;
  if (std::ranges::count(counter.waiters, id) == 0) counter.waiters.push_back(id);
  return false;
}

void Processors::perform(std::uint32_t id, const program::Step& step, Cycle now) {
  if (const auto* transfer = step.as<program::Transfer>()) return issue(id, *transfer, now);
  State& state = states_[id];
  const TimeSplit& time = outcome_.processors[id].time;
  if (step.waits_for_others()) {
    const CounterUse use = counter_use(id, step);
    shared_.counter(use.counter).value -= use.count;
  } else if (step.is<program::SemaphoreSignal>() || step.is<program::QueueStep>()) {
    const CounterUse use = counter_use(id, step);
    raise(use.counter, use.count, {{id, state.cursor.index()}}, now);
  } else if (step.is<program::ZoneBegin>()) {
    state.open_zones.push_back(time);
  } else if (const auto* end = step.as<program::ZoneEnd>()) {
    ZoneOutcome& zone = zones_[end->zone];
    const TimeSplit& before = state.open_zones.back();
    ++zone.count;
    zone.time.issuing_cycles += time.issuing_cycles - before.issuing_cycles;
    zone.time.waiting_cycles += time.waiting_cycles - before.waiting_cycles;
    zone.time.computing_cycles += time.computing_cycles - before.computing_cycles;
    state.open_zones.pop_back();
  }
}

void Processors::issue(std::uint32_t id, const program::Transfer& transfer, Cycle now) {
  NocState& noc = states_[id].nocs[device::index_of(transfer.noc)];
  BufferState& buffer = noc[transfer.buffer()];
  if (transfer.posted) buffer.completed.add(buffer.issued);

  Flight issued = shared_.flight_of(transfer, shared_.program.processors[id].tile, now);
  issued.step = {id, states_[id].cursor.index()};
  issued.tree_is_held =
      transfer.kind == TransferKind::multicast && std::exchange(noc.holds_tree, transfer.linked);
  issued.serial = buffer.issued++;
  const std::uint32_t flight = shared_.flights.add(issued);
  if (transfer.kind == TransferKind::send) {
    fabric_.send(flight, transfer, now);
  } else if (network_.submit(flight, now)) {
    ++buffer.accepted;
  }
}

void Processors::unblock_if_ready(std::uint32_t id, const Release& by, Cycle now) {
  State& state = states_[id];
  if (!can_go_on(id)) return;
  state.blocked = false;
  state.released_by = by;
  shared_.queue.schedule(now, EventKind::processor, id);
}

void Processors::raise(std::uint32_t counter, std::int64_t count, const Release& by, Cycle now) {
  shared_.counter(counter).value += count;
  // A processor stays listed after its wait; asking it again for nothing is harmless.
  // NOLINTNEXTLINE(modernize-loop-convert): asking may add a counter, and so move this list.
  for (std::size_t i = 0; i < shared_.counter(counter).waiters.size(); ++i) {
    const std::uint32_t id = shared_.counter(counter).waiters[i];
    if (states_[id].blocked) unblock_if_ready(id, by, now);
  }
}

void Processors::on_transfer(EventKind kind, const Flight& flight, Cycle now) {
  if (!flight.is_processors_own()) return;
  State& state = states_[flight.step.processor];
  NocState& noc = state.nocs[device::index_of(flight.noc)];
  const bool completes = kind == EventKind::completed;
  if (kind == EventKind::accepted) ++noc[flight.buffer].accepted;
  if (kind == EventKind::departed && flight.buffer == program::CommandBuffer::writes)
    noc.departed.add(flight.serial);
  if (completes && !flight.posted) noc[flight.buffer].completed.add(flight.serial);
  if (!state.blocked) return;
  unblock_if_ready(flight.step.processor,
                   completes ? shared_.completion_of(flight) : Release{flight.step, flight.flow},
                   now);
}

std::string Processors::describe_wait(std::uint32_t id) const {
  const program::Program& program = shared_.program;
  const program::Processor& processor = program.processors[id];
  const program::Step& step = states_[id].cursor.step();
  const Coord at = shared_.device.coord(processor.tile);
  std::string awaited = "its transfers";
  if (const auto* wait = step.as<program::SemaphoreWait>()) {
    const bool is_named = wait->semaphore < program.semaphore_names.size();
    awaited = is_named ? fmt::format("semaphore '{}'", program.semaphore_names[wait->semaphore])
                       : "a semaphore";
  } else if (const auto* use = step.as<program::QueueStep>()) {
    awaited = fmt::format("{} slots in queue '{}'",
                          use->call == program::QueueCall::reserve ? "free" : "filled",
                          program.queues[use->queue].name);
  }
  if (step.waits_for_others()) {
    const CounterUse use = counter_use(id, step);
    awaited += fmt::format(" (needs {}, has {})", use.count, shared_.counter(use.counter).value);
  }
  std::string core;
  if (shared_.device.is_live_worker(at)) {
    const auto position = [](const std::vector<int>& lines, int line) {
      return std::ranges::find(lines, line) - lines.begin();
    };
    core = fmt::format("core ({},{}), ", position(shared_.device.worker_columns(), at.x),
                       position(shared_.device.worker_rows(), at.y));
  }
  return fmt::format("{} on {}tile ({},{}) of chip {} waits since cycle {} for {}", processor.name,
                     core, at.x, at.y, program.chip_of(processor.tile), states_[id].blocked_since,
                     awaited);
}

void Processors::close() {
  for (const auto& [id, own] : zones_) {
    ZoneOutcome& zone = outcome_.zones[id];
    zone.count += own.count;
    zone.time.issuing_cycles += own.time.issuing_cycles;
    zone.time.waiting_cycles += own.time.waiting_cycles;
    zone.time.computing_cycles += own.time.computing_cycles;
  }
}

}  // namespace npe::detail::engine
