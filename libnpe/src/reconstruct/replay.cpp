#include "reconstruct/replay.hpp"

#include <algorithm>
#include <set>

#include "npe/error.hpp"
#include "program/targets.hpp"
#include "reconstruct/causal_clocks.hpp"
#include "reconstruct/measurements.hpp"
#include "reconstruct/replay_stream.hpp"
#include "reconstruct/semaphores.hpp"
#include "reconstruct/simulator_times.hpp"
#include "support/thresholds.hpp"
#include "trace/clocks.hpp"

namespace npe::detail::reconstruct {
namespace {

std::vector<device::Crossing> crossings_of(const std::vector<device::TracedCrossing>& path,
                                           const device::Device& device) {
  const auto port_at = [&](int chip, Coord tile) {
    const auto channel = std::ranges::find(device.ethernet_channels, tile);
    if (channel == device.ethernet_channels.end())
      throw InputError(fmt::format("the path has ({},{}), which is no Ethernet tile of {}", tile.x,
                                   tile.y, device.name));
    return device::EthernetPort{chip, static_cast<int>(channel - device.ethernet_channels.begin())};
  };
  std::vector<device::Crossing> crossings;
  crossings.reserve(path.size());
  for (const device::TracedCrossing& one : path)
    crossings.push_back(
        {one.parent, port_at(one.from_chip, one.from), port_at(one.to_chip, one.to), one.delivers});
  return crossings;
}

// As a reader does that waits for its compute engine.
bool pauses_after_barriers(const trace::Stream& stream) {
  std::int64_t barriers = 0;
  std::int64_t pauses = 0;
  for (std::size_t i = 0; i + 1 < stream.events.size(); ++i) {
    if (stream.events[i].action != trace::Action::read_barrier_end) continue;
    ++barriers;
    pauses += stream.events[i + 1].time - stream.events[i].time > threshold::kPromptCycles ? 1 : 0;
  }
  return pauses >= threshold::kEarlyRounds && pauses < barriers - 1 && 2 * pauses > barriers;
}

class Replayer {
 public:
  Replayer(trace::Trace& trace, const device::System& system)
      : trace_(trace),
        fabric_(*system.fabric),
        device_(system.device),
        targets_(device_, program_) {
    program_.system = system;
  }

  TracedProgram run(Replay replay, bool keep_recorded) {
    find_chips();
    for (const trace::Stream& stream : trace_.streams) {
      tiles_.push_back(device_.tile_id(program::chip_index(program_, stream.chip), stream.core));
    }
    find_omitted_signals(trace_);
    for_each_event(
        [&](std::uint32_t stream, trace::Event& event) { resolve_target(stream, event); });

    const auto channels = find_channels(trace_, tiles_, signals_);
    if (!trace_.chips_share_clock) {
      align_by_signals(trace_, channels,
                       device::whole_cycles(device_.constants.ethernet_latency_cycles));
    }
    const auto plans = match_waits(trace_, channels);

    TracedProgram traced;
    Evidence& evidence = traced.evidence;
    evidence.is_traced = true;
    program_.is_open_loop = replay == Replay::recorded;
    const Measurements measured = measurements_of(trace_);
    evidence.first_timestamps = measured.first_timestamps;
    evidence.measured_cycles = measured_cycles_of(measured, program_);
    evidence.zone_cycles = measured.zone_cycles;
    evidence.has_inferred_waits = !program_.is_open_loop && !has_waits_;
    traced.may_have_pipelines =
        evidence.has_inferred_waits || (!program_.is_open_loop && may_share_queues());
    const StreamOptions options{
        .op_reads = trace::has(trace_, trace::is_read),
        .op_writes = trace::has(trace_, trace::is_write),
        .keep_recorded = keep_recorded || traced.may_have_pipelines || starts_at_reset(trace_)};
    for (const std::string& name : trace_.zone_names) program_.zones.push_back({name});
    for (std::uint32_t i = 0; i < trace_.streams.size(); ++i) {
      trace::Stream& stream = trace_.streams[i];
      program_.processors.push_back({tiles_[i], stream.proc, stream.events.front().time, {}});
      evidence.processors.push_back({measured.streams[i].last, false, {}});
      traced.notes.push_back(replay_stream(trace_, i, plans[i], options, program_, evidence));
      stream.events = std::vector<trace::Event>();
    }
    for (const auto& [place, span] : trace_.compute_spans) {
      if (!device_.contains(place.second)) continue;
      traced.compute_spans[device_.tile_id(program::chip_index(program_, place.first),
                                           place.second)] = span;
    }
    traced.program = std::move(program_);
    return traced;
  }

 private:
  template <class Visit>
  void for_each_event(const Visit& visit) {
    for (std::uint32_t i = 0; i < trace_.streams.size(); ++i) {
      for (trace::Event& event : trace_.streams[i].events) {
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
    for (const trace::Stream& stream : trace_.streams) chips.insert(stream.chip);
    for_each_event([&](std::uint32_t stream, const trace::Event& event) {
      if (!trace::is_fabric(event.action)) return;
      const int chip = trace_.streams[stream].chip;
      auto& crossings = crossings_[{chip, event.detail}];
      if (!crossings.empty()) return;
      const device::FabricSend& send = trace_.fabric_sends[event.detail];
      crossings = send.path.empty() || program_.system.is_cabled_as_traced
                      ? fabric_.route(chip, send)
                      : crossings_of(send.path, device_);
      for (const device::Crossing& crossing : crossings)
        chips.insert({crossing.from.chip, crossing.to.chip});
    });
    program_.chips.assign(chips.begin(), chips.end());
  }

  // Leaves the step's target in `event.detail`, and notes the tiles that a signal reaches.
  void resolve_target(std::uint32_t stream, trace::Event& event) {
    if (!trace::is_transfer(event.action)) return;
    const device::TileId own = tiles_[stream];
    const auto reaches = [&](device::TileId tile) {
      if (!trace::raises_semaphore(event.action)) return;
      auto& signals = signals_[tile][stream];
      signals.push_back(static_cast<std::uint32_t>(&event - trace_.streams[stream].events.data()));
    };
    if (trace::is_fabric(event.action)) {
      const program::RouteId route =
          targets_.route(own, event.noc, trace_.fabric_sends[event.detail],
                         crossings_[{trace_.streams[stream].chip, event.detail}]);
      event.detail = static_cast<std::uint32_t>(route);
      for (const program::Leg& leg : program_.routes[event.detail]) {
        if (leg.delivers) reaches(leg.to);
      }
    } else if (trace::is_multicast(event.action)) {
      event.detail = static_cast<std::uint32_t>(rectangle_of(event, own));
      for (const device::TileId tile : program_.rectangles[event.detail].receivers) reaches(tile);
    } else {
      event.detail = device_.tile_id(device_.chip_index(own), event.remote.unpack());
      reaches(event.detail);
    }
  }

  // The loopback flag is not recorded; most kernels leave themselves out. On NoC0, a start past the
  // end wraps round the torus. But profilers that record waits may also name the wrong NoC, so
  // there the reading with fewer receivers is taken.
  program::RectangleId rectangle_of(const trace::Event& event, device::TileId own) {
    const Coord start = event.remote.unpack();
    const Coord end = event.corner.unpack();
    const program::RectangleId plain = targets_.rectangle(own, event.noc, start, end, false);
    if (event.noc != Noc::noc0 || !device_.torus) return plain;
    const program::RectangleId wrapped =
        targets_.wrapping_rectangle(own, event.noc, start, end, false);
    const auto size = [&](program::RectangleId id) {
      return program_.rectangles[static_cast<std::size_t>(id)].receivers.size();
    };
    if (!has_waits_ || size(wrapped) < size(plain)) return wrapped;
    return plain;
  }

  // Whether some core has a reader beside a processor that may consume what it reads.
  bool may_share_queues() const {
    if (!trace_.compute_spans.empty() || !program_.rectangles.empty()) return true;
    std::set<device::TileId> readers;
    std::set<device::TileId> consumers;
    for (std::size_t i = 0; i < tiles_.size(); ++i) {
      const trace::Stream& stream = trace_.streams[i];
      const bool reads = trace::has(stream, trace::is_read);
      if (reads) readers.insert(tiles_[i]);
      const bool lasts =
          stream.events.back().time - stream.events.front().time > threshold::kPromptCycles;
      if (trace::has(stream, trace::is_write) || (reads ? pauses_after_barriers(stream) : lasts))
        consumers.insert(tiles_[i]);
    }
    return std::ranges::any_of(readers,
                               [&](device::TileId tile) { return consumers.contains(tile); });
  }

  trace::Trace& trace_;
  const device::Fabric& fabric_;
  const device::Device& device_;
  program::Program program_;
  program::Targets targets_;
  std::vector<device::TileId> tiles_;
  std::map<std::pair<int, std::uint32_t>, std::vector<device::Crossing>> crossings_;
  SignalsByTile signals_;
  bool has_waits_ = trace::has(trace_, trace::is_wait);
};

}  // namespace

TracedProgram replay_trace(trace::Trace& trace, const device::System& system, Replay replay,
                           bool keep_recorded) {
  return Replayer(trace, system).run(replay, keep_recorded);
}

}  // namespace npe::detail::reconstruct
