#include "reconstruct/arrivals.hpp"

#include <algorithm>

#include "reconstruct/hand_overs.hpp"

namespace npe::detail {
namespace {

WaitFor wait_on(std::uint32_t semaphore) {
  return [semaphore](std::int64_t count) { return SemaphoreWait{count, semaphore}; };
}

// A wait uses its counts up, so the processor that waits for a sender passes the news on.
void pass_on(TracedProgram& traced, std::uint32_t first, std::uint32_t sender, std::uint32_t second,
             std::uint32_t semaphore) {
  const Processor& waiter = traced.program.processors[first];
  Insertions signals(traced, first);
  std::vector<Cycle> times;
  for (std::size_t i = 0; i < waiter.steps.size(); ++i) {
    const auto* wait = waiter.steps[i].as<SemaphoreWait>();
    if (wait == nullptr || wait->semaphore != sender) continue;
    times.push_back(waiter.recorded[i].left);
    signals.add(i + 1, SemaphoreSignal{semaphore});
  }
  if (add_waits_for(traced, second, times, wait_on(semaphore))) signals.apply();
}

}  // namespace

Arrivals find_arrivals(const Program& program, const Outcome& probe) {
  const Device& device = program.device();
  Arrivals arrivals;
  for (const TransferRecord& record : probe.transfers) {
    const auto [index, step] = record.step;
    const Processor& sender = program.processors[index];
    const auto& transfer = std::get<Transfer>(sender.steps[step].effect);
    if (transfer.is_read()) continue;
    if (transfer.kind == TransferKind::send && !program.route(transfer)[record.leg].delivers)
      continue;
    const Cycle lateness =
        probe.processors[index].step_times[step].entered - sender.recorded[step].entered;
    for (const LinkId link : probe.flow_links[record.flow]) {
      const TileId tile = tile_of(link);
      if (port_of(link) != Port::out || tile == sender.tile) continue;
      if (device.kind(device.coord(tile)) != TileKind::worker) continue;
      arrivals[{tile, index}].push_back(record.data_end - lateness);
    }
  }
  for (auto& [key, times] : arrivals) std::ranges::sort(times);
  return arrivals;
}

void add_arrival_waits(TracedProgram& traced, const Arrivals& arrivals) {
  std::vector<Processor>& processors = traced.program.processors;
  std::map<TileId, std::vector<std::uint32_t>> on_tile;
  for (std::uint32_t i = 0; i < processors.size(); ++i) on_tile[processors[i].tile].push_back(i);
  std::vector<bool> is_awaited(processors.size());
  std::uint32_t spare_semaphore = kNone;  // Counts down, as the senders' own count up.
  for (const auto& [key, times] : arrivals) {
    const std::uint32_t sender = key.second;
    std::vector<std::uint32_t> candidates = on_tile[key.first];
    // The two ends of a handshake usually run on the same kind of processor.
    std::ranges::stable_partition(
        candidates, [&](std::uint32_t i) { return processors[i].name == processors[sender].name; });
    std::uint32_t first = kNone;
    for (const std::uint32_t receiver : candidates) {
      if (first != kNone) {
        pass_on(traced, first, sender, receiver, --spare_semaphore);
      } else if (add_waits_for(traced, receiver, times, wait_on(sender))) {
        first = receiver;
        is_awaited[sender] = true;
      }
    }
  }
  for (std::uint32_t sender = 0; sender < is_awaited.size(); ++sender) {
    for (Step& step : processors[sender].steps) {
      auto* transfer = step.as<Transfer>();
      if (is_awaited[sender] && transfer && !transfer->is_read()) transfer->semaphore = sender;
    }
  }
}

}  // namespace npe::detail
