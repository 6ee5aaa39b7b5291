#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "device/fabric.hpp"
#include "npe/types.hpp"
#include "support/warnings.hpp"

namespace npe::detail::trace {

/// What a record does. The profiler has several names for some of these.
enum class Action : std::uint8_t {
  nothing,
  profiler_flush,  // Its `detail` is its cost in cycles.
  zone_begin,
  zone_end,
  read,
  write,
  multicast,
  // normalise() turns the next four into reads, writes and `nothing`.
  set_read_state,
  set_write_state,
  read_with_state,
  write_with_state,
  new_read_group,
  new_write_group,
  semaphore_increment,
  semaphore_set_remote,
  semaphore_multicast,
  multicast_and_signal,  // Older profilers omit the signal that is linked to the data.
  semaphore_set_local,
  semaphore_wait,
  read_barrier_start,
  read_barrier_end,
  write_barrier_start,
  write_barrier_end,
  // Waits with a single record, stamped on entry.
  read_group_barrier,
  write_group_barrier,
  flush,
  group_flush,
  full_barrier,
  atomic_barrier,
  fabric_write,
  fabric_increment,
  fabric_write_and_increment,
};

constexpr bool is_wait(Action action) {
  return action >= Action::semaphore_wait && action <= Action::atomic_barrier;
}
constexpr bool is_fabric(Action action) { return action >= Action::fabric_write; }
constexpr bool is_multicast(Action action) {
  return action == Action::multicast || action == Action::semaphore_multicast ||
         action == Action::multicast_and_signal;
}
constexpr bool is_read(Action action) { return action == Action::read; }
/// Whether a write barrier waits for it.
constexpr bool is_write(Action action) {
  return action == Action::write || action == Action::multicast || is_fabric(action) ||
         (action >= Action::semaphore_set_remote && action <= Action::multicast_and_signal);
}
constexpr bool raises_semaphore(Action action) {
  return (action >= Action::semaphore_increment && action <= Action::multicast_and_signal) ||
         action == Action::fabric_increment || action == Action::fabric_write_and_increment;
}
constexpr bool is_transfer(Action action) {
  return action == Action::read || action == Action::semaphore_increment || is_write(action);
}

/// A coordinate in four bytes, since traces hold millions. Negative means absent.
struct PackedCoord {
  std::int16_t x = -1;
  std::int16_t y = -1;

  bool present() const { return x >= 0 && y >= 0; }
  Coord unpack() const { return {x, y}; }
  static PackedCoord from(Coord at) {
    return {static_cast<std::int16_t>(at.x), static_cast<std::int16_t>(at.y)};
  }
  bool operator==(const PackedCoord&) const = default;
};

struct Event {
  Cycle time = 0;
  std::uint32_t record = 0;  ///< Its position in the file, from 0, for messages.
  std::uint32_t bytes = 0;
  std::uint32_t detail = 0;  ///< An index into Trace::zone_names or Trace::fabric_sends.
  PackedCoord remote;        ///< The far end, or a multicast's start corner.
  PackedCoord corner;        ///< A multicast's end corner.
  Action action = Action::nothing;
  Noc noc = Noc::noc0;
  std::int8_t vc = -1;
  bool posted = false;
};

/// One processor's events, in time order.
struct Stream {
  int chip = 0;
  Coord core;
  std::string proc;
  std::uint32_t file = 0;  ///< An index into Trace::files.
  /// The profiler of May 2025, whose NoC1 coordinates and fabric records need repair.
  bool early_fabric_dialect = false;
  std::vector<Event> events;
};

/// When a core's compute threads ran, waits included.
struct ComputeSpan {
  Cycle start = 0;
  Cycle end = 0;
  std::optional<Cycle> busy_cycles;  ///< Without the waits, if the run summed those.
};

/// One op on all of its chips. After normalise(), cycle 0 is its first timestamp.
struct Trace {
  std::vector<std::string> files;
  std::string op_name;
  std::vector<Stream> streams;
  std::vector<std::string> zone_names;
  std::vector<device::FabricSend> fabric_sends;
  /// If not, each chip counts from its own first timestamp.
  bool chips_share_clock = true;
  std::map<int, Cycle> first_timestamps;                       ///< By chip, on its own clock.
  std::map<std::pair<int, Coord>, ComputeSpan> compute_spans;  ///< By chip and core.
  bool is_from_simulator = false;                              ///< As its device log says.
  Warnings warnings;

  /// "file: event 12", to begin a message with.
  std::string place(const Stream& stream, const Event& event) const {
    return fmt::format("{}: event {}", files[stream.file], event.record);
  }
};

inline bool has(const Stream& stream, bool (*test)(Action)) {
  return std::ranges::any_of(stream.events, test, &Event::action);
}

inline bool has(const Trace& trace, bool (*test)(Action)) {
  return std::ranges::any_of(trace.streams, [&](const Stream& s) { return has(s, test); });
}

inline std::string describe(const Stream& stream) {
  return fmt::format("{} at ({},{}) on chip {}", stream.proc, stream.core.x, stream.core.y,
                     stream.chip);
}

}  // namespace npe::detail::trace
