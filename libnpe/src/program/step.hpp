#pragma once

#include <cstdint>
#include <variant>

#include "device/device.hpp"
#include "npe/types.hpp"

namespace npe::detail::program {

constexpr std::uint32_t kNone = UINT32_MAX;
/// A transfer this small that raises a semaphore carries no data.
constexpr std::int64_t kSignalBytes = 4;
/// tt-metal's default virtual channel for unicasts.
constexpr std::uint8_t kDefaultVc = 1;

// Indices into a program's rectangles, routes and page walks.
enum class RectangleId : std::uint32_t {};
enum class RouteId : std::uint32_t {};
enum class PageWalkId : std::uint32_t {};

/// A StepCursor turns a page walk into the tile of the page that is next.
using Target = std::variant<device::TileId, RectangleId, RouteId, PageWalkId>;

/// Each NoC has a command buffer, and a barrier counter, for each of these.
enum class CommandBuffer : std::uint8_t { reads, writes, atomics };

/// Issues a transfer, as soon as its command buffer is free.
struct Transfer {
  std::int64_t bytes = 0;
  Target target;
  std::uint32_t semaphore = kNone;  ///< Raised on each tile that the data reaches.
  std::uint32_t packet_bytes = 0;   ///< 0: the largest that the device allows.
  std::uint32_t address = kNone;    ///< Within a DRAM channel, where it is known.
  TransferKind kind = TransferKind::read;
  Noc noc = Noc::noc0;
  std::uint8_t vc = kDefaultVc;
  bool posted : 1 = false;    ///< No acknowledgement.
  bool atomic : 1 = false;    ///< A single flit.
  bool linked : 1 = false;    ///< The multicast tree stays reserved for the next transfer.
  bool inferred : 1 = false;  ///< No trace recorded it, so results do not list it.

  bool is_read() const { return kind == TransferKind::read; }
  bool is_unicast() const { return kind <= TransferKind::write; }
  bool signals() const { return semaphore != kNone; }
  bool only_signals() const { return signals() && bytes <= kSignalBytes; }
  device::TileId tile() const { return std::get<device::TileId>(target); }
  CommandBuffer buffer() const {
    if (is_read()) return CommandBuffer::reads;
    return atomic ? CommandBuffer::atomics : CommandBuffer::writes;
  }
};

/// Where a page lies in its channel. Addresses wrap round, since only their differences matter.
inline std::uint32_t page_address(std::uint32_t first_byte, std::int64_t page_bytes,
                                  std::int64_t shard_pages, std::int64_t page, std::int64_t banks) {
  const auto place =
      static_cast<std::uint64_t>((page / shard_pages / banks * shard_pages) + (page % shard_pages));
  return static_cast<std::uint32_t>(first_byte + (place * static_cast<std::uint64_t>(page_bytes)));
}

inline bool is_at_dram(const Transfer& transfer, const device::Device& device) {
  return transfer.is_unicast() &&
         device.kind(device.coord(transfer.tile())) == device::TileKind::dram;
}

/// Departures are writes that have left, acknowledged or not. The others must be complete.
enum class Awaited : std::uint8_t { reads, writes, atomics, departures };

/// Waits for the processor's own transfers on one NoC: exactly those that were issued before the
/// latest `skips_latest`, whatever the order in which they complete.
struct Barrier {
  std::int64_t skips_latest = 0;
  std::int32_t exit_cycles = 0;
  Awaited awaited = Awaited::reads;
  Noc noc = Noc::noc0;

  CommandBuffer buffer() const {
    return awaited == Awaited::departures ? CommandBuffer::writes
                                          : static_cast<CommandBuffer>(awaited);
  }
};

/// Waits until the core's copy of a semaphore reaches `count`, and subtracts that.
struct SemaphoreWait {
  std::int64_t count = 1;
  std::uint32_t semaphore = 0;
  std::int32_t exit_cycles = 0;
};

/// Adds 1 to a semaphore of the processor's own core.
struct SemaphoreSignal {
  std::uint32_t semaphore = 0;
};

/// A producer reserves room and pushes data; a consumer waits for data and pops, which makes room.
enum class QueueCall : std::uint8_t { reserve, push, wait_front, pop };

struct QueueStep {
  std::int64_t slots = 1;
  std::uint32_t queue = 0;  ///< An index into Program::queues.
  QueueCall call = QueueCall::reserve;

  bool waits() const { return call == QueueCall::reserve || call == QueueCall::wait_front; }
};

struct ZoneBegin {
  std::uint32_t zone = 0;  ///< An index into Program::zones.
};
struct ZoneEnd {
  std::uint32_t zone = 0;
};
struct LoopBegin {
  std::int64_t rounds = 1;  ///< At least 1.
};
struct LoopEnd {};
struct OnlyCompute {};
/// The profiler empties its buffer, for the step's call cycles.
struct ProfilerFlush {};

using Effect = std::variant<OnlyCompute, Transfer, Barrier, SemaphoreWait, SemaphoreSignal,
                            QueueStep, ZoneBegin, ZoneEnd, LoopBegin, LoopEnd, ProfilerFlush>;

/// The processor computes, spends `call_cycles` in the call, and then the step has its effect.
struct Step {
  Cycle compute_cycles = 0;
  [[no_unique_address]] Effect effect;  // The attribute lets the rest fill its padding.
  bool profiled = false;                ///< The call and the exit include the profiler's cost.
  std::int32_t call_cycles = 0;

  template <class Kind>
  bool is() const {
    return std::holds_alternative<Kind>(effect);
  }
  /// Null if the effect is of another kind.
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&effect);
  }
  template <class Kind>
  Kind* as() {
    return std::get_if<Kind>(&effect);
  }

  bool is_call(QueueCall call) const { return is<QueueStep>() && as<QueueStep>()->call == call; }
  bool waits_for_others() const {
    return is<SemaphoreWait>() || (is<QueueStep>() && as<QueueStep>()->waits());
  }
  bool is_wait() const { return is<Barrier>() || waits_for_others(); }
  /// The time to notice that a wait is over. It counts as computing before the next step.
  Cycle exit_cycles() const {
    if (const auto* barrier = as<Barrier>()) return barrier->exit_cycles;
    return is<SemaphoreWait>() ? as<SemaphoreWait>()->exit_cycles : 0;
  }
};

/// What calls cost on a device, with or without the profiler.
struct CallCosts {
  CallCosts(const device::Constants& constants, bool profiled)
      : issue(cycles(profiled ? constants.traced_issue_cycles : constants.issue_cycles)),
        barrier_exit(cycles(constants.barrier_exit_cycles)),
        barrier_entry(profiled ? std::max(0, cycles(constants.traced_barrier_cycles) - barrier_exit)
                               : 0),
        semaphore_exit(profiled ? cycles(constants.semaphore_wake_cycles) : barrier_exit) {}

  std::int32_t issue;
  std::int32_t barrier_exit;
  std::int32_t barrier_entry;
  std::int32_t semaphore_exit;

 private:
  static std::int32_t cycles(double value) {
    return static_cast<std::int32_t>(device::whole_cycles(value));
  }
};

}  // namespace npe::detail::program
