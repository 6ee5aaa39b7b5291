#include "engine/engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <type_traits>

#include "engine/fabric_routers.hpp"
#include "engine/flit_network.hpp"
#include "engine/ideal_network.hpp"
#include "engine/processors.hpp"
#include "engine/traffic_counter.hpp"
#include "npe/error.hpp"

namespace npe::detail {
namespace {

constexpr double kMaxFlits = 2e10;
constexpr double kMaxTiles = 1 << 18;

[[noreturn]] void fail_past_cycle_limit() {
  throw SimulationError(fmt::format("the op runs past the limit of {} cycles", kMaxCycles));
}

// Refuses at once what would otherwise be refused after hours.
void check_limits(const Program& program) {
  const Device& device = program.device();
  if (static_cast<double>(program.chips.size()) * device.tile_count() > kMaxTiles) {
    throw SimulationError(fmt::format("the op's chips have more than {} tiles", kMaxTiles));
  }
  double flits = 0;
  for (const Processor& processor : program.processors) {
    Cycle cycles = processor.start;
    for (StepCursor cursor(program, processor); cursor.next();) {
      cycles += cursor.step().compute_cycles;
      if (cycles > kMaxCycles) fail_past_cycle_limit();
      if (const auto* transfer = cursor.step().as<Transfer>()) {
        flits += static_cast<double>(
            cut_into_packets(transfer->bytes, transfer->packet_bytes, device.constants).flits());
      }
    }
  }
  if (flits > kMaxFlits) {
    throw SimulationError(fmt::format(
        "the op moves {:.3g} flits, past the limit of {:.0g} on simulated work", flits, kMaxFlits));
  }
}

template <class SomeNetwork>
class Simulation {
 public:
  Simulation(SharedState& shared, SomeNetwork& network, const EngineOptions& options)
      : shared_(shared),
        network_(network),
        on_progress_(options.on_progress),
        fabric_(shared, network, outcome_, !kHasRouters && !options.shares_fabric),
        processors_(shared, network, fabric_, outcome_, options),
        traffic_(shared, outcome_, options) {
    outcome_.chips.resize(shared.program.chips.size());
    outcome_.model = options.model;
    outcome_.has_details = options.keep_details;
  }

  Outcome run() {
    run_events();
    while (fabric_.break_deadlock(shared_.queue.now())) run_events();
    processors_.check_finished();
    traffic_.close();
    if (outcome_.end > kMaxCycles) fail_past_cycle_limit();
    if constexpr (kHasRouters) {
      for (std::size_t i = 0; i < outcome_.channels.size(); ++i)
        outcome_.channels[i].times = network_.dram(i).finish();
      outcome_.delivered_flits = network_.delivered_flits();
      for (LinkId link = 0; link < outcome_.links.size(); ++link) {
        outcome_.links[link].contended_cycles = network_.routers().contended_cycles(link);
      }
    }
    return std::move(outcome_);
  }

 private:
  static constexpr bool kHasRouters = std::is_same_v<SomeNetwork, FlitNetwork>;

  void run_events() {
    constexpr std::uint32_t kCyclesPerCheck = 1024;
    EventQueue& queue = shared_.queue;
    std::uint32_t done = 0;
    for (Cycle time = queue.now(); time != kNever; time = queue.next_time()) {
      if (done++ % kCyclesPerCheck == 0) {
        if (on_progress_) on_progress_(time);
        if (time > kMaxCycles) fail_past_cycle_limit();
      }
      do {
        queue.run_cycle(time, [&](SimEvent event, Cycle now) {
          if (!network_.handle(event, now)) handle(event, now);
        });
      } while (network_.take_commands(time));
    }
  }

  void handle(SimEvent event, Cycle now) {
    const std::uint32_t id = event.id();
    switch (event.kind()) {
      case EventKind::processor:
        return processors_.run(id, now);
      case EventKind::semaphore:
        processors_.raise(shared_.signals[id].counter, 1, shared_.signals[id].by, now);
        return shared_.signals.remove(id);
      case EventKind::accepted:
      case EventKind::departed:
        return processors_.on_transfer(event.kind(), shared_.flights[id], now);
      case EventKind::delivered:
        return fabric_.on_delivered(id, now);
      case EventKind::completed:
        processors_.on_transfer(event.kind(), shared_.flights[id], now);
        fabric_.on_completed(shared_.flights[id], now);
        traffic_.add(shared_.flights[id], now);
        return shared_.flights.remove(id);
      default:
        return fabric_.handle(event, now);
    }
  }

  SharedState& shared_;
  SomeNetwork& network_;
  std::function<void(Cycle)> on_progress_;
  Outcome outcome_;
  FabricRouters fabric_;
  Processors processors_;
  TrafficCounter traffic_;
};

}  // namespace

Outcome simulate(const Program& program, const EngineOptions& options) {
  check_limits(program);
  SharedState shared(program);
  shared.seed = options.seed;
  if (options.model == Model::none) {
    IdealNetwork network(shared);
    return Simulation(shared, network, options).run();
  }
  FlitNetwork network(shared, options.model);
  return Simulation(shared, network, options).run();
}

}  // namespace npe::detail
