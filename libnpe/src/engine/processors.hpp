#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <map>
#include <queue>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "engine/fabric_routers.hpp"
#include "engine/shared_state.hpp"
#include "program/step_cursor.hpp"

namespace npe::detail::engine {

/// Runs the steps of one chip's processors. A processor blocks in a wait, or when the command
/// buffer that a transfer needs still holds the one before.
class Processors {
 public:
  struct State;

  /// `states` has those of all chips, and `own` says which are on this one.
  Processors(SharedState& shared, Carrier& network, FabricRouters& fabric, Outcome& outcome,
             const EngineOptions& options, std::span<State> states,
             std::span<const std::uint32_t> own);

  void run(std::uint32_t id, Cycle now);
  void raise(std::uint32_t counter, std::int64_t count, const Release& by, Cycle now);
  /// For `accepted`, `departed` and `completed`.
  void on_transfer(EventKind kind, const Flight& flight, Cycle now);

  std::string describe_wait(std::uint32_t id) const;
  /// Adds this chip's time in zones to the outcome.
  void close();

 private:
  // How many transfers, counted from the first, are all done. They may finish in any order.
  class DoneInOrder {
   public:
    std::int64_t count() const { return count_; }
    void add(std::int64_t serial);

   private:
    std::int64_t count_ = 0;
    std::priority_queue<std::int64_t, std::vector<std::int64_t>, std::greater<>> early_;
  };

  struct BufferState {
    std::int64_t issued = 0;
    std::int64_t accepted = 0;
    DoneInOrder completed;
  };

  struct NocState {
    std::array<BufferState, 3> buffers;
    DoneInOrder departed;  // Of the writes.
    bool holds_tree = false;

    BufferState& operator[](program::CommandBuffer buffer) {
      return buffers[static_cast<std::size_t>(buffer)];
    }
  };

  // What a semaphore or queue step takes from, or adds to, a counter.
  struct CounterUse {
    std::uint32_t counter = 0;
    std::int64_t count = 0;
  };

  CounterUse counter_use(std::uint32_t id, const program::Step& step) const;
  bool read_next_step(std::uint32_t id);
  Cycle enter(std::uint32_t id, Cycle now);
  bool can_go_on(std::uint32_t id);
  void leave(std::uint32_t id, Cycle now);
  void perform(std::uint32_t id, const program::Step& step, Cycle now);
  void issue(std::uint32_t id, const program::Transfer& transfer, Cycle now);
  void unblock_if_ready(std::uint32_t id, const Release& by, Cycle now);

  SharedState& shared_;
  Carrier& network_;
  FabricRouters& fabric_;
  Outcome& outcome_;
  const EngineOptions& options_;
  State* states_;
  std::map<std::uint32_t, ZoneOutcome> zones_;
};

struct Processors::State {
  State(const program::Program& program, const program::Processor& processor)
      : cursor(program, processor) {}

  program::StepCursor cursor;
  bool entered = false;  // The step's computing and call are over.
  bool blocked = false;
  Cycle blocked_since = 0;
  Cycle exit_cycles = 0;  // Of the step before.
  Release released_by;
  std::array<NocState, device::kMostNocs> nocs;
  // The processor's times when each began.
  boost::container::small_vector<TimeSplit, 1> open_zones;
};

}  // namespace npe::detail::engine
