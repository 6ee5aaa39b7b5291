#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include "engine/fabric_routers.hpp"
#include "engine/flit_network.hpp"
#include "engine/ideal_network.hpp"
#include "engine/processors.hpp"
#include "engine/traffic_counter.hpp"

namespace npe::detail::engine {

/// What the chips of a simulation have in common. Each touches only its own entries.
struct WholeSimulation {
  const program::Program& program;
  const EngineOptions& options;
  std::size_t own_processors = 0;  ///< As in SharedState.
  Cycle own_start = 0;
  EthernetPost post{program};
  Outcome outcome = {};                         // NOLINT(readability-redundant-member-init)
  std::vector<Counter> queue_counters = {};     // NOLINT(readability-redundant-member-init)
  ReusedVector<Processors::State> states = {};  // NOLINT(readability-redundant-member-init)
};

/// One chip, with a clock of its own.
template <class SomeNetwork>
class alignas(64) ChipSimulation {
 public:
  ChipSimulation(WholeSimulation& whole, std::uint32_t chip, std::vector<std::uint32_t> processors)
      : outcome_(whole.outcome),
        own_processors_(std::move(processors)),
        shared_(whole.program, chip, whole.queue_counters),
        network_(make_network(shared_, whole.options.model)),
        fabric_(shared_, network_, whole.post, !kHasRouters && !whole.options.shares_fabric),
        processors_(shared_, network_, fabric_, outcome_, whole.options, whole.states,
                    own_processors_),
        traffic_(shared_, outcome_, whole.options) {
    shared_.seed = whole.options.seed;
    shared_.own_processors = whole.own_processors;
    shared_.own_start = whole.own_start;
    std::erase_if(own_processors_, [&](std::uint32_t id) { return id >= whole.own_processors; });
    traffic_.reserve(own_processors_);
    next_time_ = shared_.queue.next_time();
  }

  /// Runs the cycles before `end`.
  void run_until(Cycle end) {
    EventQueue& queue = shared_.queue;
    fabric_.collect_letters();
    Cycle time = queue.next_time();
    for (; time < end; time = queue.next_time()) {
      ++busy_cycles_;
      do {
        queue.run_cycle(time, [&](SimEvent event, Cycle now) {
          if (!network_.handle(event, now)) handle(event, now);
        });
      } while (network_.take_commands(time));
    }
    next_time_ = std::min(time, fabric_.earliest_letter());
  }

  /// Of its own next event, or of one that it has just posted.
  Cycle next_time() const { return next_time_; }
  Cycle now() const { return shared_.queue.now(); }
  /// How many cycles had events.
  std::int64_t busy_cycles() const { return busy_cycles_; }
  bool break_deadlock(Cycle now) {
    const bool any_waits = fabric_.break_deadlock(now);
    next_time_ = shared_.queue.next_time();
    return any_waits;
  }
  const Processors& processors() const { return processors_; }
  const TrafficCounter& traffic() const { return traffic_; }

  /// Hands its lists and counters to the outcome.
  void close() {
    processors_.close();
    outcome_.ethernet.merge(fabric_.counters());
    const std::uint32_t first_flow = traffic_.close();
    ChipOutcome& chip = outcome_.chips[shared_.chip];
    for (const std::uint32_t id : own_processors_) {
      ProcessorOutcome& processor = outcome_.processors[id];
      for (Stall& stall : processor.stalls)
        stall.by.flow += stall.by.flow == program::kNone ? 0 : first_flow;
      chip.own_end = std::max({chip.own_end, processor.end, processor.last_completion});
    }
    chip.end = std::max(chip.end, chip.own_end);
    outcome_.end = std::max(outcome_.end, chip.end);
    if constexpr (kHasRouters) {
      outcome_.delivered_flits += network_.delivered_flits();
      outcome_.backoff_cycles += network_.backoff_cycles();
    }
    if (!outcome_.links.empty()) close_links_and_channels();
  }

 private:
  static constexpr bool kHasRouters = std::is_same_v<SomeNetwork, FlitNetwork>;

  static SomeNetwork make_network(SharedState& shared, Model model) {
    if constexpr (kHasRouters) {
      return {shared, model};
    } else {
      return SomeNetwork(shared);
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

  void close_links_and_channels() {
    const device::Constants& constants = shared_.constants;
    const double cycles_per_byte =
        (1 - constants.dram_refresh_share()) / constants.dram_bytes_per_cycle;
    for (std::uint32_t i = 0; i < shared_.channel_count(); ++i) {
      ChannelCounters& channel = outcome_.channels[shared_.first_channel() + i];
      channel.times = {static_cast<double>(channel.read_bytes) * cycles_per_byte,
                       static_cast<double>(channel.written_bytes) * cycles_per_byte};
      // Controllers, where the model has them, know better, unless they served neighbours too.
      if constexpr (kHasRouters) {
        if (shared_.own_processors == shared_.program.processors.size())
          channel.times = network_.dram(shared_.first_channel() + i).finish();
      }
    }
    if constexpr (kHasRouters) {
      for (device::LinkId link = 0; link < shared_.link_count(); ++link) {
        outcome_.links[shared_.first_link() + link].contended_cycles =
            network_.routers().contended_cycles(link);
      }
    }
  }

  Outcome& outcome_;
  std::vector<std::uint32_t> own_processors_;
  SharedState shared_;
  SomeNetwork network_;
  FabricRouters fabric_;
  Processors processors_;
  TrafficCounter traffic_;
  Cycle next_time_ = 0;
  std::int64_t busy_cycles_ = 0;
};

}  // namespace npe::detail::engine
