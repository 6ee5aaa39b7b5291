#include "reconstruct/semaphores.hpp"

#include <algorithm>

namespace npe::detail::reconstruct {

using trace::Action;

namespace {

std::vector<std::uint32_t> indices_of(const trace::Stream& stream, Action action) {
  std::vector<std::uint32_t> indices;
  for (std::uint32_t i = 0; i < stream.events.size(); ++i) {
    if (stream.events[i].action == action) indices.push_back(i);
  }
  return indices;
}

void add_core_channels(const trace::Trace& trace, const std::vector<std::uint32_t>& core_streams,
                       const SignalsByTile::mapped_type& remote,
                       std::vector<SignalChannel>& channels) {
  std::map<std::uint32_t, std::vector<std::uint32_t>> waits;
  for (const std::uint32_t stream : core_streams) {
    auto indices = indices_of(trace.streams[stream], Action::semaphore_wait);
    if (!indices.empty()) waits[stream] = std::move(indices);
  }
  if (waits.empty()) return;

  auto unserved = waits;
  for (const auto& [sender, signals] : remote) {
    // The two ends of a handshake usually run on the same kind of processor.
    auto waiter = std::ranges::find_if(waits, [&, &name = trace.streams[sender].proc](auto& entry) {
      return trace.streams[entry.first].proc == name;
    });
    if (waiter == waits.end()) waiter = waits.begin();
    channels.push_back({sender, waiter->first, signals, waiter->second});
    unserved.erase(waiter->first);
  }
  for (const std::uint32_t sender : core_streams) {
    const auto waiter =
        std::ranges::find_if(unserved, [&](const auto& entry) { return entry.first != sender; });
    if (waiter == unserved.end() || remote.contains(sender)) continue;
    auto sets = indices_of(trace.streams[sender], Action::semaphore_set_local);
    if (!sets.empty()) channels.push_back({sender, waiter->first, std::move(sets), waiter->second});
  }
}

}  // namespace

void find_omitted_signals(trace::Trace& trace) {
  if (!trace::has(trace, [](Action action) { return action == Action::semaphore_wait; }) ||
      trace::has(trace, [](Action action) { return action == Action::semaphore_multicast; }))
    return;
  for (trace::Stream& stream : trace.streams) {
    trace::Event* data = nullptr;
    for (trace::Event& event : stream.events) {
      if (!trace::is_transfer(event.action) && event.action != Action::semaphore_wait) continue;
      // More data, or a signal of another kind, may still follow.
      if (data && event.action != Action::multicast && !trace::raises_semaphore(event.action))
        data->action = Action::multicast_and_signal;
      data = event.action == Action::multicast ? &event : nullptr;
    }
    if (data) data->action = Action::multicast_and_signal;
  }
}

std::vector<SignalChannel> find_channels(const trace::Trace& trace,
                                         const std::vector<device::TileId>& tiles,
                                         const SignalsByTile& remote_signals) {
  std::map<device::TileId, std::vector<std::uint32_t>> streams_on;
  for (std::uint32_t stream = 0; stream < tiles.size(); ++stream) {
    streams_on[tiles[stream]].push_back(stream);
  }
  const SignalsByTile::mapped_type no_signals;
  std::vector<SignalChannel> channels;
  for (const auto& [tile, streams] : streams_on) {
    const auto remote = remote_signals.find(tile);
    add_core_channels(trace, streams, remote == remote_signals.end() ? no_signals : remote->second,
                      channels);
  }
  return channels;
}

Cycle end_of_wait(const trace::Stream& stream, std::size_t index) {
  return stream.events[std::min(index + 1, stream.events.size() - 1)].time;
}

std::vector<SemaphorePlan> match_waits(const trace::Trace& trace,
                                       const std::vector<SignalChannel>& channels) {
  std::vector<SemaphorePlan> plans(trace.streams.size());
  for (const SignalChannel& channel : channels) {
    const auto& sent = trace.streams[channel.sender].events;
    if (sent[channel.signals.front()].action == Action::semaphore_set_local) {
      plans[channel.sender].sets_are_signals = true;
    }
    std::size_t taken = 0;
    std::size_t due = 0;
    for (const std::uint32_t wait : channel.waits) {
      const Cycle end = end_of_wait(trace.streams[channel.waiter], wait);
      const std::size_t before = taken;
      due = std::min(due + channel.share(), channel.signals.size());
      while (taken < due && sent[channel.signals[taken]].time < end) ++taken;
      if (taken == before) continue;
      plans[channel.waiter].needs[wait].push_back(
          {channel.sender, static_cast<std::int64_t>(taken - before)});
    }
  }
  return plans;
}

}  // namespace npe::detail::reconstruct
