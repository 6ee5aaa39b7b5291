#include "engine/engine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "engine/chip_simulation.hpp"
#include "engine/draws.hpp"
#include "engine/equal_chips.hpp"
#include "engine/own_share.hpp"
#include "npe/error.hpp"
#include "program/neighbours.hpp"
#include "support/lockstep.hpp"

namespace npe::detail::engine {
namespace {

constexpr double kMaxFlits = 2e10;
constexpr double kMaxTiles = 1 << 18;

[[noreturn]] void fail_past_cycle_limit() {
  throw SimulationError(fmt::format("the op runs past the limit of {} cycles", device::kMaxCycles));
}

// The least time for which long transfers keep the ends of their flows busy.
class LongTransfers {
 public:
  explicit LongTransfers(const program::Program& program) : program_(program) {}

  void add(const program::Transfer& transfer, const Packets& packets, device::TileId issuer) {
    constexpr std::int64_t kLeastFlits = 4096;
    if (packets.flits() < kLeastFlits) return;
    if (!flows_) flows_.emplace(program_);
    const std::uint32_t id = flows_->first_of(transfer, issuer);
    const Flow& flow = (*flows_)[id];
    const double requests = transfer.is_read() ? static_cast<double>(packets.count) : 0;
    double& cycles = cycles_[id];
    cycles += std::max({source_cycles(flow, packets), requests * flow.request_cycles,
                        static_cast<double>(packets.data_flits()) * flow.sink_cycles_per_flit});
    most_cycles_ = std::max(most_cycles_, cycles);
  }

  double most_cycles() const { return most_cycles_; }

 private:
  const program::Program& program_;
  std::optional<Flows> flows_;
  std::map<std::uint32_t, double> cycles_;  // By flow.
  double most_cycles_ = 0;
};

// Refuses at once what would otherwise be refused after hours.
void check_limits(const program::Program& program) {
  const device::Device& device = program.device();
  if (static_cast<double>(program.chips.size()) * device.tile_count() > kMaxTiles) {
    throw SimulationError(fmt::format("the op's chips have more than {} tiles", kMaxTiles));
  }
  double flits = 0;
  LongTransfers long_transfers(program);
  for (const program::Processor& processor : program.processors) {
    Cycle cycles = processor.start;
    for (program::StepCursor cursor(program, processor); cursor.next();) {
      cycles += cursor.step().compute_cycles;
      if (cycles > device::kMaxCycles) fail_past_cycle_limit();
      if (const auto* transfer = cursor.step().as<program::Transfer>()) {
        const Packets packets = packets_of(*transfer, device.constants);
        flits += static_cast<double>(packets.flits());
        long_transfers.add(*transfer, packets, processor.tile);
      }
    }
  }
  if (flits > kMaxFlits) {
    throw SimulationError(fmt::format(
        "the op moves {:.3g} flits, past the limit of {:.0g} on simulated work", flits, kMaxFlits));
  }
  if (long_transfers.most_cycles() > static_cast<double>(device::kMaxCycles))
    fail_past_cycle_limit();
}

// Chips affect each other only over Ethernet, which takes time. So they run in rounds of that
// length, each by itself, and on any number of threads.
template <class SomeNetwork>
class Simulation {
 public:
  /// `program` is `own`, or that joined with its neighbours. Only its first `chip_count` chips run.
  Simulation(const program::Program& program, const program::Program& own, Cycle own_start,
             const EngineOptions& options, std::size_t chip_count = SIZE_MAX)
      : whole_{program, options, own.processors.size(), own_start} {
    const device::Device& device = program.device();
    Outcome& outcome = whole_.outcome;
    outcome.model = options.model;
    outcome.has_details = options.keep_details;
    outcome.chips.resize(program.chips.size());
    outcome.processors.resize(program.processors.size());
    outcome.zones.resize(program.zones.size());
    whole_.queue_counters.resize(2 * program.queues.size());
    for (std::uint32_t queue = 0; queue < program.queues.size(); ++queue)
      whole_.queue_counters[SharedState::room_of(queue)].value = program.queues[queue].capacity();
    std::vector<std::vector<std::uint32_t>> by_chip(program.chips.size());
    whole_.states.reserve(program.processors.size());
    for (const program::Processor& processor : program.processors) {
      const std::size_t id = whole_.states.size();
      by_chip[device.chip_index(processor.tile)].push_back(id);
      // The owner may change its steps during the run, and it does not know the joined copy.
      whole_.states.emplace_back(program,
                                 id < own.processors.size() ? own.processors[id] : processor);
    }
    by_chip.resize(std::min(by_chip.size(), chip_count));
    for (auto& processors : by_chip)
      chips_.emplace_back(whole_, chips_.size(), std::move(processors));
  }

  Outcome run() {
    run_rounds();
    if (!whole_.options.may_stop_short) check_finished();
    close();
    if (whole_.outcome.end > device::kMaxCycles) fail_past_cycle_limit();
    return std::move(whole_.outcome);
  }

 private:
  using Chip = ChipSimulation<SomeNetwork>;

  void run_rounds() {
    constexpr Cycle kCyclesPerReport = 2048;
    const program::Program& program = whole_.program;
    const Cycle lookahead = FabricRouters::lookahead_cycles(program.device().constants);
    const Cycle length =
        program.routes.empty() ? kCyclesPerReport : std::min(kCyclesPerReport, lookahead);
    Cycle end = 0;
    Lockstep rounds(chips_.size(), whole_.options.threads,
                    [&](std::size_t chip) { chips_[chip].run_until(end); });
    std::int64_t reported_at = -kCyclesPerReport;
    for (Cycle start = 0; start != kNever; start = next_time()) {
      if (start > device::kMaxCycles) fail_past_cycle_limit();
      std::int64_t busy_cycles = 0;
      for (const Chip& chip : chips_) busy_cycles += chip.busy_cycles();
      if (busy_cycles >= reported_at + kCyclesPerReport && whole_.options.on_progress) {
        reported_at = busy_cycles;
        whole_.options.on_progress(start);
      }
      end = start + length;
      rounds.run_round();
      whole_.post.next_round();
    }
  }

  Cycle next_time() {
    for (bool any_waits = true; any_waits;) {
      Cycle next = kNever;
      Cycle now = 0;
      for (const Chip& chip : chips_) {
        next = std::min(next, chip.next_time());
        now = std::max(now, chip.now());
      }
      if (next != kNever) return next;
      any_waits = false;
      for (Chip& chip : chips_) any_waits |= chip.break_deadlock(now);
    }
    return kNever;
  }

  void check_finished() const {
    constexpr std::size_t kMostListed = 8;
    const auto& states = whole_.states;
    std::vector<std::uint32_t> stuck;
    for (std::uint32_t id = 0; id < states.size(); ++id) {
      if (states[id].blocked) stuck.push_back(id);
    }
    if (stuck.empty()) return;
    // Those that stopped first are the cause; the others wait for them.
    std::ranges::stable_sort(stuck, {}, [&](std::uint32_t id) { return states[id].blocked_since; });
    std::vector<std::string> lines;
    for (std::size_t i = 0; i < std::min(stuck.size(), kMostListed); ++i) {
      const device::TileId tile = whole_.program.processors[stuck[i]].tile;
      const Chip& chip = chips_[whole_.program.device().chip_index(tile)];
      lines.push_back(chip.processors().describe_wait(stuck[i]));
    }
    if (stuck.size() > kMostListed)
      lines.push_back(fmt::format("and {} more", stuck.size() - kMostListed));
    throw SimulationError(fmt::format("the program can never finish: {}", fmt::join(lines, "; ")));
  }

  void close() {
    const device::Device& device = whole_.program.device();
    Outcome& outcome = whole_.outcome;
    if (whole_.options.count_traffic) {
      outcome.links.resize(outcome.chips.size() * device.tile_count() * device::kLinksPerTile);
      outcome.channels.resize(outcome.chips.size() * device.dram_channels.size());
    }
    std::vector<const FlowUsers*> users;
    users.reserve(chips_.size());
    std::size_t records = 0;
    for (const Chip& chip : chips_) {
      users.push_back(&chip.traffic().users());
      records += chip.traffic().record_count();
      outcome.window_cycles = std::max(outcome.window_cycles, chip.traffic().window_cycles());
    }
    if (chips_.size() > 1) outcome.transfers.reserve(records);
    for (Chip& chip : chips_) chip.close();
    if (!whole_.options.count_traffic || whole_.own_processors < outcome.processors.size()) return;
    const std::vector<bool> contended = find_contended(whole_.program, users);
    for (std::size_t i = 0; i < contended.size(); ++i)
      outcome.processors[i].is_contended = contended[i];
  }

  WholeSimulation whole_;
  std::deque<Chip> chips_;
};

template <class SomeNetwork>
Outcome simulate_alone(const program::Program& program, const EngineOptions& options) {
  // A program whose owner changes it during the run may not stay equal on all chips.
  if (!options.on_stall && has_equal_chips(program)) {
    Outcome outcome = Simulation<SomeNetwork>(program, program, 0, options, 1).run();
    if (repeat_first_chip(program, outcome)) return outcome;
  }
  return Simulation<SomeNetwork>(program, program, 0, options).run();
}

Outcome simulate_once(const program::Program& program, const EngineOptions& options) {
  if (options.model == Model::none) return simulate_alone<IdealNetwork>(program, options);
  if (program.neighbours.empty()) return simulate_alone<FlitNetwork>(program, options);
  const program::Joined joined = program::join_neighbours(program);
  EngineOptions together = options;
  if (options.on_stall) {
    together.on_stall = [&](program::StepRef step, Cycle cycles) {
      if (step.processor < program.processors.size()) options.on_stall(step, cycles);
    };
  }
  Outcome outcome =
      Simulation<FlitNetwork>(joined.program, program, joined.own_start, together).run();
  keep_own_share(program, joined.own_start, outcome);
  return outcome;
}

}  // namespace

Outcome simulate(const program::Program& program, const EngineOptions& options) {
  if (options.follows == nullptr) check_limits(program);
  Outcome outcome = simulate_once(program, options);
  if (options.draws_again) add_draws(program, options, outcome);
  return outcome;
}

}  // namespace npe::detail::engine
