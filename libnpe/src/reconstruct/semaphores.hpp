#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "program/program.hpp"
#include "trace/trace.hpp"

// A trace records neither a semaphore's address nor its value. What it does show is who signals
// which core, and in what order. Signals from one processor to one core therefore count as one
// semaphore, named after the sender's stream.

namespace npe::detail::reconstruct {

/// The events by which one stream signals another, which waits for them.
struct SignalChannel {
  std::uint32_t sender = 0;
  std::uint32_t waiter = 0;
  std::vector<std::uint32_t> signals;  ///< Indices into the sender's events.
  std::vector<std::uint32_t> waits;    ///< Indices into the waiter's events.

  /// How many signals each wait stands for.
  std::size_t share() const { return std::max<std::size_t>(1, signals.size() / waits.size()); }
};

/// The signal events of each sending stream, by the tile that they reach.
using SignalsByTile = std::map<device::TileId, std::map<std::uint32_t, std::vector<std::uint32_t>>>;

/// Older profilers omit the 4-byte multicast that is linked to the data, and ends the receivers'
/// waits. This lets the data multicast stand for both.
void find_omitted_signals(trace::Trace& trace);

/// Decides which of a core's processors each sender's signals are for. `tiles` holds the tile of
/// each stream.
std::vector<SignalChannel> find_channels(const trace::Trace& trace,
                                         const std::vector<device::TileId>& tiles,
                                         const SignalsByTile& remote_signals);

/// When the wait at `index` was seen to be over.
Cycle end_of_wait(const trace::Stream& stream, std::size_t index);

struct SemaphoreNeed {
  std::uint32_t sender = 0;
  std::int64_t count = 0;
};

struct SemaphorePlan {
  /// By the index of the wait. A wait that is not listed matches no signal.
  std::map<std::size_t, std::vector<SemaphoreNeed>> needs;
  /// Whether the stream's SEMAPHORE_SETs release a neighbour, or merely reset its own semaphores.
  bool sets_are_signals = false;
};

/// One plan per stream. Timestamps only rule out signals that came after the wait had ended, so no
/// wait's length is read, and the matches can never deadlock.
std::vector<SemaphorePlan> match_waits(const trace::Trace& trace,
                                       const std::vector<SignalChannel>& channels);

}  // namespace npe::detail::reconstruct
