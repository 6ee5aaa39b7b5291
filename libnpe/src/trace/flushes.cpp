#include "trace/flushes.hpp"

#include <algorithm>
#include <map>

#include "support/median.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::trace {
namespace {

// The zone is only a marker, and most of the cost lies in the gap after it. So the cost is what the
// flush adds to the usual gap between the calls around it.
void mark_flushes(Stream& stream, std::uint32_t zone) {
  std::vector<Event>& events = stream.events;
  const auto is_marker = [&](const Event& event, Action action) {
    return event.action == action && event.detail == zone;
  };
  std::map<std::pair<Action, Action>, std::vector<Cycle>> gaps;
  std::vector<std::size_t> flushes;
  for (std::size_t i = 1; i < events.size(); ++i) {
    gaps[{events[i - 1].action, events[i].action}].push_back(events[i].time - events[i - 1].time);
    if (i + 2 < events.size() && is_marker(events[i], Action::zone_begin) &&
        is_marker(events[i + 1], Action::zone_end))
      flushes.push_back(i);
  }
  std::map<std::pair<Action, Action>, Cycle> usual;
  for (const auto& [actions, cycles] : gaps) usual[actions] = median(cycles);
  for (const std::size_t i : flushes) {
    const Event& before = events[i - 1];
    const Event& after = events[i + 2];
    const Cycle added = after.time - before.time - usual[{before.action, after.action}];
    const Cycle cost =
        std::clamp(added, events[i + 1].time - events[i].time, after.time - events[i].time);
    events[i].action = Action::profiler_flush;
    events[i].detail = static_cast<std::uint32_t>(std::min<Cycle>(cost, INT32_MAX));
    events[i + 1].record = UINT32_MAX;
  }
  std::erase_if(events, [](const Event& event) { return event.record == UINT32_MAX; });
}

// The event after which the records of a full buffer have a hole, if any. The buffer is emptied
// before the first linked multicast, which only recent profilers mark.
const Event* find_hole(const Stream& stream) {
  const std::vector<Event>& events = stream.events;
  bool has_flushed = false;
  bool has_multicast = false;
  int buffered = 0;
  Cycle longest_gap = 0;
  for (std::size_t i = 1; i + 1 < events.size(); ++i) {
    const Action action = events[i].action;
    const bool is_first_multicast = is_multicast(action) && !std::exchange(has_multicast, true);
    has_flushed |= action == Action::profiler_flush;
    const bool is_emptied =
        action == Action::profiler_flush || (is_first_multicast && !has_flushed);
    buffered = is_emptied ? 0 : buffered + 1;
    const Cycle gap = events[i + 1].time - events[i].time;
    // Without the marks, a pause between a last multicast and the writes may well be computing.
    const bool is_odd_place = has_flushed || !is_multicast(action) || i + 2 == events.size();
    if (has_multicast && is_odd_place && buffered >= threshold::kLeastEventsInFullBuffer &&
        buffered <= threshold::kMostEventsInFullBuffer &&
        gap > share_of(longest_gap, threshold::kHoleOverLongestGap))
      return &events[i];
    longest_gap = std::max(longest_gap, gap);
  }
  return nullptr;
}

// A stream's multicasts of data.
struct Sender {
  const Stream* stream = nullptr;
  std::vector<const Event*> multicasts;
};

// One that started with its peers, and stopped multicasting though its kernel did not end, has lost
// the rest. Senders that take turns start apart, and one with less work ends early.
bool stops_before(const Sender& own, const Sender& peer) {
  const std::size_t count = own.multicasts.size();
  const std::size_t peer_count = peer.multicasts.size();
  if (count + 1 >= peer_count ||
      static_cast<double>(count) >= threshold::kLeastShareOfPeers * static_cast<double>(peer_count))
    return false;
  const Cycle peer_end = peer.multicasts.back()->time;
  const Event& last = own.stream->events.back();
  const bool lacks_end =
      last.action != Action::zone_end && peer.stream->events.back().action == Action::zone_end;
  return own.multicasts.front()->time < peer.multicasts[1]->time &&
         own.multicasts.back()->time < peer.multicasts[peer_count - 2]->time &&
         (lacks_end || last.time > peer_end);
}

// Peers are the same processor of other cores, with multicasts of the same size.
void compare_senders(Trace& trace) {
  std::map<std::tuple<int, std::string, std::uint32_t>, std::vector<Sender>> groups;
  for (const Stream& stream : trace.streams) {
    Sender sender{&stream, {}};
    for (const Event& event : stream.events) {
      if (is_multicast(event.action) && event.action != Action::semaphore_multicast)
        sender.multicasts.push_back(&event);
    }
    if (!sender.multicasts.empty())
      groups[{stream.chip, stream.proc, sender.multicasts.front()->bytes}].push_back(sender);
  }
  for (auto& [kind, senders] : groups) {
    std::ranges::stable_sort(senders, {}, [](const Sender& one) { return one.multicasts.size(); });
    const Sender& usual = senders[senders.size() / 2];
    for (const Sender& own : senders) {
      if (!stops_before(own, usual)) continue;
      trace.warnings.add("events-lost", [&] {
        return fmt::format(
            "{}: the records of {} stop after {} multicasts, while the other senders go on to {}. "
            "The rest of its traffic is probably missing, so the op gets no verdict and no advice. "
            "Capture the op with fewer blocks along its inner dimension",
            trace.place(*own.stream, *own.multicasts.back()), describe(*own.stream),
            own.multicasts.size(), usual.multicasts.size());
      });
    }
  }
}

}  // namespace

void mark_flushes(Trace& trace) {
  for (std::uint32_t zone = 0; zone < trace.zone_names.size(); ++zone) {
    if (!trace.zone_names[zone].starts_with("PROFILER-NOC-QUICK-")) continue;
    for (Stream& stream : trace.streams) mark_flushes(stream, zone);
  }
}

void check_for_lost_events(Trace& trace) {
  for (const Stream& stream : trace.streams) {
    const Event* last = has(stream, is_multicast) ? find_hole(stream) : nullptr;
    if (last == nullptr) continue;
    trace.warnings.add("events-lost", [&] {
      const Cycle hole = last[1].time - last->time;
      return fmt::format(
          "{}: the records of {} then have a hole of {} cycles, {}% of its kernel. The profiler "
          "cannot empty its buffer after a linked multicast, so the reads and multicasts of that "
          "time are probably missing. The op gets no verdict and no advice. Capture it with fewer "
          "blocks along its inner dimension to record them all",
          trace.place(stream, *last), describe(stream), hole,
          100 * hole / (stream.events.back().time - stream.events.front().time));
    });
  }
  if (!trace.warnings.has("events-lost")) compare_senders(trace);
}

}  // namespace npe::detail::trace
