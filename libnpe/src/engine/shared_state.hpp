#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "engine/engine.hpp"
#include "engine/event_queue.hpp"
#include "engine/flows.hpp"
#include "engine/pool.hpp"

namespace npe::detail::engine {

/// A transfer under way.
struct Flight {
  program::StepRef step;
  std::uint32_t flow = 0;
  std::uint32_t semaphore =
      program::kNone;  ///< Raised on each target when the last packet arrives.
  // For a leg of a send: the use of a link that it leads to, and the one that it comes from.
  std::uint32_t passage = program::kNone;
  std::uint32_t brought_by = program::kNone;
  std::uint32_t leg = program::kNone;
  std::uint32_t address = program::kNone;
  std::int64_t bytes = 0;
  Packets packets;
  bool posted = false;
  bool linked = false;
  bool tree_is_held = false;  ///< It follows a linked multicast.
  bool is_listed = true;
  Noc noc = Noc::noc0;
  program::CommandBuffer buffer = program::CommandBuffer::writes;
  std::int64_t serial = 0;  ///< How many its command buffer took before it.

  Cycle issued = 0;
  Cycle data_start = kNever;
  Cycle data_end = 0;

  // The network's own progress.
  std::int64_t packets_started = 0;
  std::int64_t arrivals_due = 0;
  Cycle completed = 0;

  /// Later legs of a send are issued by routers, which no processor waits for.
  bool is_processors_own() const { return leg == program::kNone || leg == 0; }
};

/// A core's copy of a semaphore, or the room or the data in a queue.
struct Counter {
  std::int64_t value = 0;
  boost::container::small_vector<std::uint32_t, 2> waiters;
};

struct SignalUnderWay {
  std::uint32_t counter = 0;
  Release by;
};

/// What the parts of one chip's simulation share.
struct SharedState {
  /// `of_queues` has the room and the data of each queue, on any chip.
  explicit SharedState(const program::Program& simulated, std::uint32_t chip_index = 0,
                       std::span<Counter> of_queues = {})
      : program(simulated),
        device(simulated.device()),
        constants(device.constants),
        chip(chip_index),
        flows(simulated),
        queue_counters(of_queues) {}

  // Programs number these chip after chip, and a chip's own tables start with its first.
  std::uint32_t link_count() const { return device.tile_count() * device::kLinksPerTile; }
  device::LinkId first_link() const { return chip * link_count(); }
  std::uint32_t channel_count() const {
    return static_cast<std::uint32_t>(device.dram_channels.size());
  }
  std::uint32_t first_channel() const { return chip * channel_count(); }

  // Ids for counter().
  static std::uint32_t room_of(std::uint32_t queue) { return 2 * queue; }
  static std::uint32_t data_of(std::uint32_t queue) { return (2 * queue) + 1; }
  std::uint32_t semaphore_at(device::TileId tile, std::uint32_t semaphore) {
    const auto [entry, is_new] = semaphore_ids.try_emplace(
        (std::uint64_t{tile} << 32U) | semaphore,
        static_cast<std::uint32_t>(queue_counters.size() + semaphores.size()));
    if (is_new) semaphores.emplace_back();
    return entry->second;
  }
  Counter& counter(std::uint32_t id) {
    return id < queue_counters.size() ? queue_counters[id] : semaphores[id - queue_counters.size()];
  }

  /// The flight of a transfer that `issuer` issues now. Of a send, that is the first leg.
  Flight flight_of(const program::Transfer& transfer, device::TileId issuer, Cycle now) {
    const bool is_send = transfer.kind == TransferKind::send;
    program::Transfer own = transfer;
    if (is_send) own.bytes = program.route(transfer).front().bytes_of(transfer);
    return {.step = {},
            .flow = flows.first_of(transfer, issuer),
            .semaphore = is_send ? program::kNone : transfer.semaphore,
            .leg = is_send ? 0 : program::kNone,
            .address = transfer.address,
            .bytes = own.bytes,
            .packets = packets_of(own, constants),
            .posted = transfer.posted,
            .linked = transfer.linked,
            .is_listed = !transfer.inferred,
            .noc = transfer.noc,
            .buffer = transfer.buffer(),
            .issued = now};
  }

  /// Raises a transfer's semaphore on a tile that it reaches at `time`.
  void signal(const Flight& flight, device::TileId tile, Cycle time) {
    const Release by{flight.step, flight.flow,
                     static_cast<std::int32_t>(flows[flight.flow].delivery_latency_cycles())};
    queue.schedule(time, EventKind::semaphore,
                   signals.add({semaphore_at(tile, flight.semaphore), by}));
  }

  Release completion_of(const Flight& flight) const {
    const Flow& flow = flows[flight.flow];
    const Cycle reply_cycles = flight.posted ? 0 : flow.service_cycles + flow.reply_cycles + 1;
    return {flight.step, flight.flow,
            static_cast<std::int32_t>(flow.delivery_latency_cycles() + reply_cycles)};
  }

  const program::Program& program;
  const device::Device& device;
  const device::Constants& constants;
  std::uint32_t chip;
  std::uint32_t seed = 1;
  // Later processors are those of neighbours, which may have started before this cycle.
  std::size_t own_processors = program.processors.size();
  Cycle own_start = 0;
  EventQueue queue;
  Flows flows;
  Pool<Flight> flights;
  Pool<SignalUnderWay> signals;
  std::span<Counter> queue_counters;
  std::vector<Counter> semaphores;
  std::unordered_map<std::uint64_t, std::uint32_t> semaphore_ids;
};

/// Carries transfers. For each it fills in the data times, raises the semaphore, and schedules
/// `accepted`, `departed` (not for reads), `delivered` (for fabric legs) and, last, `completed`.
class Carrier {
 public:
  Carrier() = default;
  Carrier(const Carrier&) = delete;
  Carrier& operator=(const Carrier&) = delete;
  virtual ~Carrier() = default;

  /// True if it is accepted at once, and so no `accepted` will follow.
  virtual bool submit(std::uint32_t flight, Cycle now) = 0;
  /// False if the event is not one of its own.
  virtual bool handle(SimEvent event, Cycle now) = 0;
  /// Called when a cycle's events are over. True if that may have brought more.
  virtual bool take_commands(Cycle /*now*/) { return false; }
};

}  // namespace npe::detail::engine
