#include "trace/health.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "trace/event_types.hpp"
#include "trace/normalise.hpp"

namespace npe::detail::trace {
namespace {

constexpr std::string_view kOverflowAdvice =
    "the profiler's buffer probably overflowed, so some traffic is missing. Raise "
    "TT_METAL_PROFILER_PROGRAM_SUPPORT_COUNT and capture again";

bool fill_a_rectangle(const std::set<Coord>& tiles, const device::Device& device) {
  const auto [top, bottom] = std::ranges::minmax(tiles, {}, &Coord::y);
  std::set<Coord> workers;
  for (int x = tiles.begin()->x; x <= tiles.rbegin()->x; ++x) {
    for (int y = top.y; y <= bottom.y; ++y) {
      if (device.kind({x, y}) == device::TileKind::worker) workers.insert({x, y});
    }
  }
  return workers == tiles;
}

class HealthCheck {
 public:
  HealthCheck(Trace& trace, Stream& stream, const device::Device& device)
      : trace_(trace), stream_(stream), device_(device) {}

  void check_sizes(const NormaliseOptions& options) {
    for (Event& event : stream_.events) {
      const bool moves_data = event.action == Action::read || event.action == Action::write ||
                              event.action == Action::multicast;
      if (moves_data && event.bytes == 0) {
        warn("zero-bytes", event,
             "a transfer is recorded with 0 bytes, as some profilers do for page accesses. Its "
             "true size is unknown, so the op gets no verdict and no advice. Capture again with a "
             "newer tt-metal");
      } else if (moves_data && (event.bytes == kSizeCap ||
                                (event.bytes == kOldSizeCap && !options.has_large_sizes()))) {
        treat_capped_size(event, options.saturated_bytes);
      }
    }
  }

  // An end closes the zones left open inside it; an end with no start is ignored. So are zones
  // that nest too deeply, since a timeline names each with all those around it.
  void pair_zones(bool dialect_has_ends) {
    constexpr std::size_t kDeepestZones = 32;
    std::vector<const Event*> open;
    std::map<std::uint32_t, std::int64_t> left_out;  // By name: those still open.
    for (Event& event : stream_.events) {
      const bool begins = event.action == Action::zone_begin;
      if (!begins && event.action != Action::zone_end) continue;
      if (begins ? open.size() == kDeepestZones : left_out[event.detail] > 0) {
        left_out[event.detail] += begins ? 1 : -1;
        event.action = Action::nothing;
        note_deep_zone(event, kDeepestZones);
      } else if (begins) {
        open.push_back(&event);
      } else if (close_zone(event, open)) {
        left_out.clear();
      }
    }
    if (open.empty() || !dialect_has_ends) return;
    if (trace_.zone_names[open.front()->detail].ends_with("-KERNEL")) {
      warn_lost("processor-stops-early", stream_.events.back(),
                describe(stream_) + " stops before its kernel ends");
    } else {
      warn_lost("zone-unpaired", *open.front(), "a zone never ends");
    }
  }

  void note_deep_zone(const Event& event, std::size_t depth) {
    trace_.warnings.add("zones-too-deep", [&] {
      return fmt::format("{}: a zone inside {} open ones is left out; their ends may be missing",
                         trace_.place(stream_, event), depth);
    });
  }

  bool close_zone(Event& end, std::vector<const Event*>& open) {
    const auto match = std::ranges::find(open.rbegin(), open.rend(), end.detail, &Event::detail);
    if (match == open.rend()) {
      end.action = Action::nothing;
      warn_lost("zone-unpaired", end, "a zone ends without having started");
      return false;
    }
    if (match != open.rbegin()) warn_lost("zone-unpaired", *open.back(), "a zone never ends");
    open.erase(match.base() - 1, open.end());
    return true;
  }

  void pair_barriers(Action start, Action end, bool has_transfers) {
    Event* open = nullptr;
    const auto give_up = [&] {
      if (open == nullptr) return;
      warn_lost("barrier-unpaired", *open, "a barrier never ends");
      open = nullptr;
    };
    for (Event& event : stream_.events) {
      if (event.action == end && open == nullptr) {
        event.action = Action::nothing;
        warn_lost("barrier-unpaired", event, "a barrier ends without having started");
      } else if (event.action == end) {
        if (!has_transfers && event.time - open->time > kLongestIdleBarrierCycles) {
          warn("barrier-without-transfers", *open,
               "a barrier waited, but this processor has no traced transfer for it. The kernel "
               "probably uses NoC calls that the profiler does not record, so their traffic is "
               "missing. The wait keeps its recorded length if the op has no traced transfer of "
               "that kind, and is dropped otherwise. Use the noc_async calls of dataflow_api.h, "
               "which are traced");
        }
        open = nullptr;
      } else if (event.action > Action::zone_end) {
        give_up();
        if (event.action == start) open = &event;
      }
    }
    give_up();
  }

  // Some profilers log a multicast as a write to each receiver, all with one timestamp.
  void join_expanded_multicasts() {
    auto& events = stream_.events;
    for (auto first = events.begin(); first != events.end();) {
      const auto end = std::find_if(first + 1, events.end(), [&](const Event& event) {
        return first->action != Action::write || event.action != Action::write ||
               event.time != first->time || event.bytes != first->bytes || event.noc != first->noc;
      });
      if (end - first > 1) join_into_multicast({first, end});
      first = end;
    }
  }

  // Round after round, equal writes to the same neighbours.
  void check_repeated_unicasts() {
    std::vector<const Event*> writes;
    for (const Event& event : stream_.events) {
      if (event.action != Action::write) continue;
      if (device_.kind(event.remote.unpack()) != device::TileKind::worker) return;
      writes.push_back(&event);
    }
    std::set<Coord> targets;
    while (targets.size() < writes.size() &&
           targets.insert(writes[targets.size()]->remote.unpack()).second) {
    }
    if (targets.size() < 2 || writes.size() % targets.size() != 0 ||
        writes.size() == targets.size())
      return;
    for (std::size_t i = 0; i < writes.size(); ++i) {
      const Event& twin = *writes[i % targets.size()];
      const bool follows_at_once = i % targets.size() == 0 || writes[i] == writes[i - 1] + 1;
      if (!follows_at_once || writes[i]->remote != twin.remote ||
          writes[i]->bytes != writes[0]->bytes)
        return;
    }
    if (!fill_a_rectangle(targets, device_)) return;
    warn("multicast-would-do", *writes.front(),
         fmt::format("{} writes {} bytes to each of the same {} neighbouring cores, {} times. If "
                     "they all get the same data, one multicast could replace these writes",
                     describe(stream_), writes[0]->bytes, targets.size(),
                     writes.size() / targets.size()));
  }

  void check_kernel_count() {
    const auto starts = std::ranges::count_if(stream_.events, [&](const Event& event) {
      return event.action == Action::zone_begin &&
             trace_.zone_names[event.detail].ends_with("-KERNEL");
    });
    if (starts < 2) return;
    warn("several-programs", stream_.events.front(),
         fmt::format("{} runs {} kernels, so this op spans several programs and the time between "
                     "them; give each program a runtime id to see them apart",
                     describe(stream_), starts));
  }

  void check_processor_name() {
    if (is_known_processor(stream_.proc)) return;
    warn(
        "unknown-processor", stream_.events.front(),
        fmt::format("the processor '{}' is unknown; it is simulated like any other", stream_.proc));
  }

 private:
  // Barriers with nothing to wait for take up to 120 cycles in real captures.
  static constexpr Cycle kLongestIdleBarrierCycles = 200;

  // The sender may lie within the rectangle without receiving.
  void join_into_multicast(std::span<Event> writes) {
    std::set<Coord> tiles;
    for (const Event& write : writes) tiles.insert(write.remote.unpack());
    if (tiles.size() != writes.size()) return;
    if (!fill_a_rectangle(tiles, device_)) tiles.insert(stream_.core);
    if (!fill_a_rectangle(tiles, device_)) return;
    for (Event& write : writes) write.action = Action::nothing;
    Event& multicast = writes.back();  // The gap after it holds the call.
    multicast.action = Action::multicast;
    multicast.remote = PackedCoord::from(*tiles.begin());
    multicast.corner = PackedCoord::from(*tiles.rbegin());
    warn("multicast-as-unicasts", multicast,
         "equal writes to a rectangle of cores share one timestamp, which is how some profilers "
         "log a multicast. They are simulated as one multicast");
  }

  void treat_capped_size(Event& event, std::uint32_t true_bytes) {
    if (true_bytes != 0) {
      event.bytes = true_bytes;
      return;
    }
    warn(
        "size-saturated", event,
        event.bytes == kSizeCap
            ? "the profiler records any transfer above 131008 bytes as 131040, so traffic and time "
              "may be understated; give the true size with --saturated-bytes"
            : "older profilers record any transfer above 8128 bytes as 8160. This run has no "
              "larger transfer, so the cap is unknown, and traffic and time may be understated. If "
              "these transfers are larger, give their size with --saturated-bytes");
  }

  void warn(std::string_view code, const Event& event, std::string_view message) {
    trace_.warnings.add(
        code, [&] { return fmt::format("{}: {}", trace_.place(stream_, event), message); });
  }

  void warn_lost(std::string_view code, const Event& event, std::string_view symptom) {
    warn(code, event, fmt::format("{}; {}", symptom, kOverflowAdvice));
  }

  Trace& trace_;
  Stream& stream_;
  const device::Device& device_;
};

}  // namespace

void check_health(Trace& trace, const device::Device& device, const NormaliseOptions& options) {
  const bool dialect_has_ends =
      has(trace, [](Action action) { return action == Action::zone_end; });
  for (Stream& stream : trace.streams) {
    HealthCheck check(trace, stream, device);
    check.check_processor_name();
    check.check_sizes(options);
    check.pair_zones(dialect_has_ends);
    check.pair_barriers(Action::read_barrier_start, Action::read_barrier_end, has(stream, is_read));
    check.pair_barriers(Action::write_barrier_start, Action::write_barrier_end,
                        has(stream, is_write));
    check.join_expanded_multicasts();
    check.check_repeated_unicasts();
    check.check_kernel_count();
  }
}

}  // namespace npe::detail::trace
