#include "engine/engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <type_traits>

#include "engine/ethernet.hpp"
#include "engine/flit_network.hpp"
#include "engine/ideal_network.hpp"
#include "engine/ledger.hpp"
#include "engine/processors.hpp"
#include "npe/error.hpp"

namespace npe::detail {
namespace {

// A unit larger than a buffer would lose the backpressure that makes the model accurate.
constexpr int kFastUnitFlits = 16;
constexpr double kMaxFlits = 2e10;
constexpr double kMaxTiles = 1 << 18;

[[noreturn]] void fail_past_cycle_limit() {
  throw SimulationError(fmt::format("the op runs past the limit of {} cycles", kMaxCycles));
}

// Refuses at once what would otherwise be refused after hours.
void check_limits(const Program& program, const Device& device) {
  if (static_cast<double>(program.chips.size()) * device.tile_count() > kMaxTiles) {
    throw SimulationError(fmt::format("the op's chips have more than {} tiles", kMaxTiles));
  }
  double flits = 0;
  for (const Processor& processor : program.processors) {
    Cycle cycles = processor.start;
    for (const Step& step : processor.steps) {
      cycles += step.compute_cycles;
      if (cycles > kMaxCycles) fail_past_cycle_limit();
      if (!is_transfer(step.kind)) continue;
      flits += static_cast<double>(
          cut_into_packets(step.amount, step.packet_bytes, device.constants).flits());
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
  Simulation(World& world, SomeNetwork& network, const EngineOptions& options)
      : world_(world),
        network_(network),
        on_progress_(options.on_progress),
        ethernet_(world, network, outcome_, !kHasRouters),
        processors_(world, network, ethernet_, outcome_, options),
        ledger_(world, outcome_, options) {
    outcome_.chips.resize(world.program.chips.size());
  }

  Outcome run() {
    world_.queue.run(
        [&](SimEvent event, Cycle now) {
          if constexpr (kHasRouters) {
            if (event.kind() == EventKind::lane) return network_.routers().forward(event.id(), now);
          }
          handle(event, now);
        },
        [&](Cycle now) {
          if (on_progress_) on_progress_(now);
          if (now > kMaxCycles) fail_past_cycle_limit();
        });
    processors_.check_finished();
    ledger_.close();
    if (outcome_.end > kMaxCycles) fail_past_cycle_limit();
    if constexpr (kHasRouters) {
      outcome_.delivered_flits = network_.delivered_flits();
      for (LinkId link = 0; link < outcome_.links.size(); ++link) {
        outcome_.links[link].contended_cycles = network_.routers().contended_cycles(link);
      }
    }
    return std::move(outcome_);
  }

 private:
  static constexpr bool kHasRouters = std::is_same_v<SomeNetwork, FlitNetwork>;

  void handle(SimEvent event, Cycle now) {
    const std::uint32_t id = event.id();
    switch (event.kind()) {
      case EventKind::lane:
      case EventKind::source:
        if constexpr (kHasRouters) network_.resume(id, now);
        break;
      case EventKind::processor:
        return processors_.run(id, now);
      case EventKind::semaphore:
        return processors_.on_semaphore(id, 1, now);
      case EventKind::accepted:
      case EventKind::departed:
        return processors_.on_transfer(event.kind(), world_.transfers[id], now);
      case EventKind::delivered:
        return ethernet_.on_delivered(id, now);
      case EventKind::completed:
        processors_.on_transfer(event.kind(), world_.transfers[id], now);
        ledger_.add(world_.transfers[id], now);
        return world_.transfers.remove(id);
      case EventKind::ethernet_arrival:
        return ethernet_.on_arrival(id, now);
      case EventKind::ethernet_credit:
        return ethernet_.on_credit(id, now);
    }
  }

  World& world_;
  SomeNetwork& network_;
  std::function<void(Cycle)> on_progress_;
  Outcome outcome_;
  Ethernet ethernet_;
  Processors processors_;
  Ledger ledger_;
};

}  // namespace

Outcome simulate(const Program& program, const Device& device, const EngineOptions& options) {
  check_limits(program, device);
  World world(program, device);
  if (options.model == Model::none) {
    IdealNetwork network(world);
    return Simulation(world, network, options).run();
  }
  const auto buffer_flits = static_cast<int>(device.constants.vc_buffer_flits);
  FlitNetwork network(world,
                      options.model == Model::fast ? std::min(buffer_flits, kFastUnitFlits) : 1);
  return Simulation(world, network, options).run();
}

void remove_absorbed_waits(Program& program, const Outcome& outcome) {
  program.keeps_pace = false;
  for (std::size_t i = 0; i < program.processors.size(); ++i) {
    std::vector<Step>& steps = program.processors[i].steps;
    for (const AbsorbedWait& wait : outcome.processors[i].absorbed) {
      Step& step = steps[wait.step];
      step.compute_cycles -= wait.cycles;
      if (step.kind == StepKind::pause) step.amount = wait.just_blocked_cycles;
    }
    for (Step& step : steps) step.wait_is_in_next_gap = false;
  }
}

}  // namespace npe::detail
