#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "npe/types.hpp"

namespace npe::detail {

constexpr std::uint32_t kNone = UINT32_MAX;
constexpr Cycle kMaxCycles = 50'000'000'000;
constexpr std::int64_t kMaxSteps = 20'000'000;
constexpr std::int64_t kMaxTransferBytes = std::int64_t{1} << 40U;

/// A transfer this small that raises a semaphore carries no data.
constexpr std::int64_t kSignalBytes = 4;
/// tt-metal's default virtual channel for unicasts.
constexpr std::uint8_t kDefaultVc = 1;
constexpr int kUnicastVcs = 4;

enum class StepKind : std::uint8_t {
  read,
  write,
  multicast,
  send,  ///< To other chips.
  wait_reads,
  wait_writes,
  wait_departures,
  wait_atomics,
  wait_semaphore,
  signal,  ///< A semaphore of the processor's own core.
  /// Its `compute_cycles` are the part of an inferred wait that the simulation did not explain.
  /// They shrink in proportion if the wait before it blocks for less than `amount` cycles.
  pause,
  zone_begin,
  zone_end,
  finish,
};

constexpr bool is_transfer(StepKind kind) { return kind <= StepKind::send; }
constexpr bool is_unicast(StepKind kind) { return kind <= StepKind::write; }
constexpr bool is_wait(StepKind kind) {
  return kind >= StepKind::wait_reads && kind <= StepKind::wait_semaphore;
}

/// The processor computes, spends `call_cycles` in the call, and then the step takes effect.
struct Step {
  Cycle compute_cycles = 0;
  /// A transfer's bytes; a semaphore's count, which a wait consumes; or how many of the latest
  /// transfers a barrier leaves in flight.
  std::int64_t amount = 0;
  /// A tile, or an index into Program::rectangles, Program::routes or Program::zones.
  std::uint32_t target = 0;
  /// The semaphore waited for, or raised on each tile that a transfer reaches.
  std::uint32_t semaphore = kNone;
  std::uint32_t packet_bytes = 0;  ///< 0: the largest that the device allows.
  std::int32_t call_cycles = 0;
  StepKind kind = StepKind::finish;
  Noc noc = Noc::noc0;
  std::uint8_t vc = kDefaultVc;
  bool posted = false;    ///< No acknowledgement.
  bool atomic = false;    ///< One flit, from a command buffer of its own.
  bool linked = false;    ///< The multicast tree stays reserved for the next step.
  bool on_queue = false;  ///< Its semaphore counts a circular buffer's slots.
  /// The trace could not tell this step's wait from the computing after it, so whatever time the
  /// step blocks is taken out of that computing.
  bool wait_is_in_next_gap = false;
};

struct StepTimes {
  Cycle entered = 0;  ///< After the step's computing, before its call.
  Cycle left = 0;
};

struct Processor {
  TileId tile = 0;
  std::string name;
  Cycle start = 0;
  std::optional<Cycle> measured_end;
  std::vector<Step> steps;  ///< The last is a `finish`.
  /// When the trace shows each step. Empty unless something needs it.
  std::vector<StepTimes> recorded = {};  // NOLINT(readability-redundant-member-init)
};

/// The innermost zone around the computing and call of each step.
inline std::vector<std::uint32_t> zones_by_step(const Processor& processor) {
  std::vector<std::uint32_t> open{kNone};
  std::vector<std::uint32_t> zones;
  for (const Step& step : processor.steps) {
    zones.push_back(open.back());
    if (step.kind == StepKind::zone_begin) open.push_back(step.target);
    if (step.kind == StepKind::zone_end) open.pop_back();
  }
  return zones;
}

struct StepRef {
  std::uint32_t processor = kNone;
  std::uint32_t step = 0;
  auto operator<=>(const StepRef&) const = default;
};

struct Rectangle {
  Coord first;  ///< The corner at which the NoC's direction of travel enters.
  Coord last;
  std::vector<TileId> receivers;
};

/// One stretch of a packet's way to other chips.
struct Leg {
  int parent = -1;  ///< An earlier leg. Only the first, the processor's own write, has none.
  TileId from = 0;
  TileId to = 0;
  Noc noc = Noc::noc0;
  std::int64_t bytes = -1;  ///< Negative: the whole payload.
  int crossing = 0;         ///< For an Ethernet leg, 1 plus the links already crossed; else 0.
  bool delivers = false;
};

struct Zone {
  std::string name;
  std::optional<Cycle> measured_cycles;
};

struct InitialCount {
  TileId tile = 0;
  std::uint32_t semaphore = 0;
  std::int64_t count = 0;
};

enum class Waits : std::uint8_t {
  barriers,
  inferred,
  recorded,  ///< Transfers start at fixed times, and never hold up their processor.
};

struct Program {
  std::vector<int> chips;  ///< The device id of each chip index, ascending.
  std::vector<Processor> processors;
  std::vector<Rectangle> rectangles;
  std::vector<std::vector<Leg>> routes;
  std::vector<Zone> zones;
  std::vector<InitialCount> initial_counts;  ///< Other semaphores start at 0.
  std::vector<std::string> semaphore_names;  ///< For messages; may be shorter than the ids used.
  std::optional<Cycle> measured_cycles;
  std::map<int, Cycle> first_timestamps;  ///< By device id, on the chip's own clock.
  Waits waits = Waits::barriers;
  bool profiled = false;  ///< Its calls include the profiler's cost.
  bool changed = false;   ///< By a what-if, so the measured times are another program's.
  /// Time that a processor falls behind its trace is made up in its later pauses.
  bool keeps_pace = false;

  bool open_loop() const { return waits == Waits::recorded; }
};

}  // namespace npe::detail
