#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "engine/event_queue.hpp"
#include "engine/flows.hpp"
#include "engine/pool.hpp"

namespace npe::detail {

/// A transfer under way.
struct Transfer {
  std::uint32_t processor = 0;
  std::uint32_t step = 0;
  std::uint32_t flow = 0;
  std::uint32_t semaphore = kNone;  ///< Raised on each target when the last packet arrives.
  std::uint32_t passage = kNone;    ///< For a leg of a send: the Ethernet crossing that it serves.
  std::uint32_t leg = kNone;
  std::int64_t bytes = 0;
  Packets packets;
  bool posted = false;
  bool linked = false;
  bool tree_is_held = false;  ///< It follows a linked multicast.

  Cycle issued = 0;
  Cycle data_start = kNever;
  Cycle data_end = 0;

  // The network's own progress.
  std::int64_t packets_started = 0;
  std::int64_t arrivals_due = 0;
  Cycle completed = 0;

  /// Later legs of a send are issued by routers, which no processor waits for.
  bool is_processors_own() const { return leg == kNone || leg == 0; }
};

struct Semaphore {
  std::int64_t value = 0;
  StepRef last_raiser;
  std::vector<std::uint32_t> waiters;
};

/// What the parts of one simulation share.
struct World {
  World(const Program& simulated, const Device& on)
      : program(simulated), device(on), constants(on.constants), flows(simulated, on) {}

  std::uint32_t link_count() const {
    return static_cast<std::uint32_t>(program.chips.size()) * device.tile_count() * kLinksPerTile;
  }
  std::size_t channel_count() const { return program.chips.size() * device.dram_channels.size(); }

  /// The index in `semaphores` of one tile's copy of a semaphore.
  std::uint32_t semaphore_at(TileId tile, std::uint32_t semaphore) {
    const auto [entry, is_new] = semaphore_ids.try_emplace(
        (std::uint64_t{tile} << 32U) | semaphore, static_cast<std::uint32_t>(semaphores.size()));
    if (is_new) semaphores.emplace_back();
    return entry->second;
  }

  /// Raises a transfer's semaphore on a tile that it reaches at `time`.
  void signal(const Transfer& transfer, TileId tile, Cycle time) {
    const std::uint32_t id = semaphore_at(tile, transfer.semaphore);
    semaphores[id].last_raiser = {transfer.processor, transfer.step};
    queue.schedule(time, EventKind::semaphore, id);
  }

  const Program& program;
  const Device& device;
  const Constants& constants;
  EventQueue queue;
  Flows flows;
  Pool<Transfer> transfers;
  std::vector<Semaphore> semaphores;
  std::unordered_map<std::uint64_t, std::uint32_t> semaphore_ids;
};

/// Carries transfers. For each it fills in the data times, raises the semaphore, and schedules
/// `accepted`, `departed` (not for reads), `delivered` (for fabric legs) and, last, `completed`.
class Network {
 public:
  Network() = default;
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  virtual ~Network() = default;

  virtual void submit(std::uint32_t transfer, Cycle now) = 0;
};

}  // namespace npe::detail
