#include "reconstruct/replay.hpp"

#include <algorithm>
#include <set>

#include "npe/error.hpp"
#include "program/targets.hpp"
#include "reconstruct/causal_clocks.hpp"
#include "reconstruct/replay_stream.hpp"
#include "reconstruct/semaphores.hpp"
#include "support/thresholds.hpp"
#include "trace/clocks.hpp"

namespace npe::detail {
namespace {

// Harvesting differs from chip to chip, so a line that the trace shows at work is not harvested.
Device with_observed_workers(Device device, const Trace& trace) {
  const auto observe = [&](Coord at) {
    std::erase(device.harvested_rows, at.y);
    std::erase(device.harvested_columns, at.x);
  };
  for (const Stream& stream : trace.streams) {
    if (device.kind(stream.core) == TileKind::worker) observe(stream.core);
    for (const Event& event : stream.events) {
      if (event.action != Action::multicast) continue;
      observe(event.remote.unpack());
      observe(event.corner.unpack());
    }
  }
  return device;
}

class Replayer {
 public:
  Replayer(Trace& trace, const System& system)
      : trace_(trace),
        fabric_(*system.fabric),
        device_(with_observed_workers(system.device, trace)),
        targets_(device_, program_) {
    program_.system = system;
  }

  TracedProgram run(Replay replay, bool keep_recorded) {
    find_chips();
    for (const Stream& stream : trace_.streams) {
      tiles_.push_back(device_.tile_id(chip_index(program_, stream.chip), stream.core));
    }
    for_each_event([&](std::uint32_t stream, Event& event) { resolve_target(stream, event); });

    const auto channels = find_channels(trace_, tiles_, signals_);
    if (!trace_.chips_share_clock) {
      align_by_signals(trace_, channels, whole_cycles(device_.constants.ethernet_latency_cycles));
    }
    const auto plans = match_waits(trace_, channels);

    program_.first_timestamps = trace_.first_timestamps;
    choose_waits(replay);
    const StreamOptions options{
        .op_reads = has(trace_, is_read),
        .op_writes = has(trace_, is_write),
        .keep_recorded = keep_recorded || program_.waits == Waits::inferred || may_share_queues()};
    for (const std::string& name : trace_.zone_names) program_.zones.push_back({name, 0});
    std::vector<std::vector<bool>> has_no_recorded_end;
    for (std::uint32_t i = 0; i < trace_.streams.size(); ++i) {
      Stream& stream = trace_.streams[i];
      const Cycle end = stream.events.back().time;
      program_.measured_cycles = std::max(program_.measured_cycles.value_or(0), end);
      program_.processors.push_back({tiles_[i], stream.proc, stream.events.front().time, end, {}});
      has_no_recorded_end.push_back(replay_stream(trace_, i, plans[i], options, program_));
      stream.events = std::vector<Event>();
    }
    return {std::move(program_), std::move(has_no_recorded_end)};
  }

 private:
  template <class Visit>
  void for_each_event(const Visit& visit) {
    for (std::uint32_t i = 0; i < trace_.streams.size(); ++i) {
      for (Event& event : trace_.streams[i].events) {
        try {
          visit(i, event);
        } catch (const InputError& error) {
          throw InputError(
              fmt::format("{}: {}", trace_.place(trace_.streams[i], event), error.what()));
        }
      }
    }
  }

  // Chips that only forward or receive have no trace, but take part.
  void find_chips() {
    std::set<int> chips;
    for (const Stream& stream : trace_.streams) chips.insert(stream.chip);
    for_each_event([&](std::uint32_t stream, const Event& event) {
      if (!is_fabric(event.action)) return;
      const int chip = trace_.streams[stream].chip;
      auto& crossings = crossings_[{chip, event.detail}];
      if (!crossings.empty()) return;
      crossings = fabric_.route(chip, trace_.fabric_sends[event.detail]);
      for (const Crossing& crossing : crossings) chips.insert(crossing.to.chip);
    });
    program_.chips.assign(chips.begin(), chips.end());
  }

  // Leaves the step's target in `event.detail`, and notes the tiles that a signal reaches.
  void resolve_target(std::uint32_t stream, Event& event) {
    if (!is_transfer(event.action)) return;
    const TileId own = tiles_[stream];
    const auto reaches = [&](TileId tile) {
      if (!raises_semaphore(event.action)) return;
      auto& signals = signals_[tile][stream];
      signals.push_back(static_cast<std::uint32_t>(&event - trace_.streams[stream].events.data()));
    };
    if (is_fabric(event.action)) {
      const RouteId route = targets_.route(own, event.noc, trace_.fabric_sends[event.detail],
                                           crossings_[{trace_.streams[stream].chip, event.detail}]);
      event.detail = static_cast<std::uint32_t>(route);
      for (const Leg& leg : program_.routes[event.detail]) {
        if (leg.delivers) reaches(leg.to);
      }
    } else if (event.action == Action::multicast || event.action == Action::semaphore_multicast) {
      // The loopback flag is not recorded; most kernels leave themselves out.
      event.detail = static_cast<std::uint32_t>(
          targets_.rectangle(own, event.noc, event.remote.unpack(), event.corner.unpack(), false));
      for (const TileId tile : program_.rectangles[event.detail].receivers) reaches(tile);
    } else {
      event.detail = device_.tile_id(device_.chip_index(own), event.remote.unpack());
      reaches(event.detail);
    }
  }

  void choose_waits(Replay replay) {
    if (replay == Replay::recorded) {
      program_.waits = Waits::recorded;
    } else if (!has(trace_, is_wait)) {
      program_.waits = Waits::inferred;
    }
  }

  // Whether some core has a reader beside a processor that may consume what it reads.
  bool may_share_queues() const {
    std::set<TileId> readers;
    std::set<TileId> consumers;
    for (std::size_t i = 0; i < tiles_.size(); ++i) {
      const Stream& stream = trace_.streams[i];
      const bool reads = has(stream, is_read);
      if (reads) readers.insert(tiles_[i]);
      const bool lasts =
          stream.events.back().time - stream.events.front().time > threshold::kPromptCycles;
      if (has(stream, is_write) || (!reads && lasts)) consumers.insert(tiles_[i]);
    }
    return std::ranges::any_of(readers, [&](TileId tile) { return consumers.contains(tile); });
  }

  Trace& trace_;
  const Fabric& fabric_;
  Device device_;
  Program program_;
  Targets targets_;
  std::vector<TileId> tiles_;
  std::map<std::pair<int, std::uint32_t>, std::vector<Crossing>> crossings_;
  SignalsByTile signals_;
};

}  // namespace

TracedProgram replay_trace(Trace& trace, const System& system, Replay replay, bool keep_recorded) {
  return Replayer(trace, system).run(replay, keep_recorded);
}

}  // namespace npe::detail
