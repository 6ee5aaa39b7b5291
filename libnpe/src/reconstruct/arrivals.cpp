#include "reconstruct/arrivals.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "reconstruct/followers.hpp"

namespace npe::detail::reconstruct {
namespace {

WaitFor wait_on(std::uint32_t semaphore) {
  return [semaphore](std::int64_t count) { return program::SemaphoreWait{count, semaphore}; };
}

// A wait uses its counts up, so the processor that waits for a sender passes the news on.
void pass_on(TracedProgram& traced, std::uint32_t first, std::uint32_t sender, std::uint32_t second,
             std::uint32_t semaphore) {
  const program::Processor& waiter = traced.program.processors[first];
  Insertions signals(traced, first);
  std::vector<Cycle> times;
  for (std::size_t i = 0; i < waiter.steps.size(); ++i) {
    const auto* wait = waiter.steps[i].as<program::SemaphoreWait>();
    if (wait == nullptr || wait->semaphore != sender) continue;
    times.push_back(traced.recorded(first)[i].left);
    signals.add(i + 1, program::SemaphoreSignal{semaphore});
  }
  if (add_waits_for(traced, second, times, wait_on(semaphore))) signals.apply();
}

std::vector<device::TileId> tiles_reached_by(const program::Transfer& transfer,
                                             const program::Program& program) {
  if (transfer.is_read()) return {};
  if (transfer.is_unicast()) return {transfer.tile()};
  if (transfer.kind == TransferKind::multicast) return program.rectangle(transfer).receivers;
  std::vector<device::TileId> tiles;
  for (const program::Leg& leg : program.route(transfer)) {
    if (leg.delivers) tiles.push_back(leg.to);
  }
  return tiles;
}

// When each sender's writes reach the L1 of other cores: by tile and sender.
auto find_arrivals(const program::Program& program, const Calls& calls) {
  const device::Device& device = program.device();
  std::set<std::uint32_t> in_handshakes;
  for (const program::Processor& processor : program.processors) {
    for (const program::Step& step : processor.steps) {
      if (const auto* wait = step.as<program::SemaphoreWait>())
        in_handshakes.insert(wait->semaphore);
    }
  }
  std::map<std::pair<device::TileId, std::uint32_t>, std::vector<Cycle>> arrivals;
  for (std::uint32_t sender = 0; sender < calls.size(); ++sender) {
    if (in_handshakes.contains(sender)) continue;
    for (const Call& call : calls[sender]) {
      for (const device::TileId tile : tiles_reached_by(call.transfer, program)) {
        if (tile != program.processors[sender].tile &&
            device.kind(device.coord(tile)) == device::TileKind::worker)
          arrivals[{tile, sender}].push_back(call.likely.arrived);
      }
    }
  }
  for (auto& [key, times] : arrivals) std::ranges::sort(times);
  return arrivals;
}

}  // namespace

void add_arrival_waits(TracedProgram& traced, const Calls& calls) {
  std::vector<program::Processor>& processors = traced.program.processors;
  std::map<device::TileId, std::vector<std::uint32_t>> on_tile;
  for (std::uint32_t i = 0; i < processors.size(); ++i) on_tile[processors[i].tile].push_back(i);
  std::vector<bool> is_awaited(processors.size());
  std::uint32_t spare_semaphore = program::kNone;  // Counts down, as the senders' own count up.
  for (const auto& [key, times] : find_arrivals(traced.program, calls)) {
    const std::uint32_t sender = key.second;
    std::vector<std::uint32_t> candidates = on_tile[key.first];
    // The two ends of a handshake usually run on the same kind of processor.
    std::ranges::stable_partition(
        candidates, [&](std::uint32_t i) { return processors[i].name == processors[sender].name; });
    std::uint32_t first = program::kNone;
    for (const std::uint32_t receiver : candidates) {
      if (first != program::kNone) {
        pass_on(traced, first, sender, receiver, --spare_semaphore);
      } else if (add_waits_for(traced, receiver, times, wait_on(sender))) {
        first = receiver;
        is_awaited[sender] = true;
      }
    }
  }
  for (std::uint32_t sender = 0; sender < is_awaited.size(); ++sender) {
    for (program::Step& step : processors[sender].steps) {
      auto* transfer = step.as<program::Transfer>();
      if (is_awaited[sender] && transfer && !transfer->is_read() && !transfer->inferred)
        transfer->semaphore = sender;
    }
  }
}

}  // namespace npe::detail::reconstruct
