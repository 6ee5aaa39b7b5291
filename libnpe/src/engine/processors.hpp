#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "engine/ethernet.hpp"
#include "engine/world.hpp"

namespace npe::detail {

/// Runs each processor's steps. A processor blocks in a wait, or when the command buffer that a
/// transfer needs still holds the one before.
class Processors {
 public:
  Processors(World& world, Network& network, Ethernet& ethernet, Outcome& outcome,
             const EngineOptions& options);

  void run(std::uint32_t id, Cycle now);
  void on_semaphore(std::uint32_t semaphore, std::int64_t count, Cycle now);
  /// For `accepted`, `departed` and `completed`.
  void on_transfer(EventKind kind, const Transfer& transfer, Cycle now);

  /// Throws a SimulationError that says who waits on what, unless all have finished.
  void check_finished() const;

 private:
  // The command buffers, and the barrier counters, that tt-metal dedicates on each NoC.
  enum Queue : std::uint8_t { kReads, kWrites, kAtomics, kQueues };

  struct NocState {
    std::array<std::int64_t, kQueues> in_buffer{};
    std::array<std::int64_t, kQueues> in_flight{};
    std::int64_t not_departed = 0;
    bool holds_tree = false;
  };

  struct State {
    std::uint32_t step = 0;
    bool entered = false;  // The step's computing and call are over.
    bool blocked = false;
    Cycle blocked_since = 0;
    Cycle just_blocked_cycles = 0;  // Since the last computing or call.
    Cycle absorbable_cycles = 0;
    Cycle behind_cycles = 0;  // See Program::keeps_pace.
    std::array<NocState, 2> nocs;
    std::vector<TimeSplit> open_zones;  // The processor's times when each began.
  };

  static Queue queue_of(const Step& step);
  Cycle enter(std::uint32_t id, const Step& step, Cycle now);
  Cycle pause_cycles(std::uint32_t id, const Step& step);
  bool can_go_on(std::uint32_t id, const Step& step);
  void perform(std::uint32_t id, const Step& step, Cycle now);
  void issue(std::uint32_t id, const Step& step, Cycle now);
  void unblock_if_ready(std::uint32_t id, StepRef releaser, Cycle now);
  std::string describe_wait(std::uint32_t id) const;

  World& world_;
  Network& network_;
  Ethernet& ethernet_;
  Outcome& outcome_;
  bool keep_step_times_;
  bool skips_pauses_;  // They stand for congestion.
  std::vector<State> states_;
};

}  // namespace npe::detail
