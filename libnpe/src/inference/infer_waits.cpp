#include "inference/infer_waits.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "inference/barriers.hpp"
#include "program/hand_overs.hpp"
#include "program/insertions.hpp"

namespace npe::detail {
namespace {

// When each sender's writes reach the L1 of other cores, in the trace's time: by tile and sender.
using Arrivals = std::map<std::pair<TileId, std::uint32_t>, std::vector<Cycle>>;

bool delivers_data(const Step& step) {
  return is_transfer(step.kind) && step.kind != StepKind::read;
}

Arrivals find_arrivals(const Program& program, const Device& device, const Outcome& probe) {
  Arrivals arrivals;
  for (const TransferRecord& record : probe.transfers) {
    const Processor& sender = program.processors[record.processor];
    const Step& step = sender.steps[record.step];
    if (!delivers_data(step)) continue;
    if (step.kind == StepKind::send && !program.routes[step.target][record.leg].delivers) continue;
    const Cycle lateness = probe.processors[record.processor].step_times[record.step].left -
                           sender.recorded[record.step].left;
    for (const LinkId link : probe.flow_links[record.flow]) {
      const TileId tile = tile_of(link);
      if (port_of(link) != Port::out || tile == sender.tile) continue;
      if (device.kind(device.coord(tile)) != TileKind::worker) continue;
      arrivals[{tile, record.processor}].push_back(record.data_end - lateness);
    }
  }
  for (auto& [key, times] : arrivals) std::ranges::sort(times);
  return arrivals;
}

// A wait uses its counts up, so the processor that waits for a sender passes the news on.
void pass_on(Processor& first, std::uint32_t sender, Processor& second, std::uint32_t semaphore) {
  Insertions signals(first);
  std::vector<Cycle> times;
  for (std::size_t i = 0; i < first.steps.size(); ++i) {
    if (first.steps[i].kind != StepKind::wait_semaphore || first.steps[i].semaphore != sender)
      continue;
    times.push_back(first.recorded[i].left);
    signals.add(
        i + 2,
        {.amount = 1, .semaphore = semaphore, .kind = StepKind::signal});  // After the pause.
  }
  if (add_waits_for(second, times, {.semaphore = semaphore, .kind = StepKind::wait_semaphore},
                    true))
    signals.apply();
}

// Each write of a sender that some processor waits for raises the sender's semaphore.
void add_arrival_waits(Program& program, const Arrivals& arrivals) {
  std::multimap<TileId, Processor*> on_tile;
  for (Processor& processor : program.processors) on_tile.emplace(processor.tile, &processor);
  std::vector<bool> is_awaited(program.processors.size());
  std::uint32_t spare_semaphore = kNone;  // Counts down, as all others count up.
  for (const auto& [key, times] : arrivals) {
    const auto& [tile, sender] = key;
    std::vector<Processor*> candidates;
    for (auto [entry, end] = on_tile.equal_range(tile); entry != end; ++entry) {
      candidates.push_back(entry->second);
    }
    // The two ends of a handshake usually run on the same kind of processor.
    const std::string& name = program.processors[sender].name;
    std::ranges::stable_partition(candidates, [&](Processor* one) { return one->name == name; });
    Processor* first = nullptr;
    for (Processor* receiver : candidates) {
      if (first != nullptr) {
        pass_on(*first, sender, *receiver, --spare_semaphore);
      } else if (add_waits_for(*receiver, times,
                               {.semaphore = sender, .kind = StepKind::wait_semaphore}, true)) {
        first = receiver;
        is_awaited[sender] = true;
      }
    }
  }
  for (std::uint32_t sender = 0; sender < is_awaited.size(); ++sender) {
    if (!is_awaited[sender]) continue;
    for (Step& step : program.processors[sender].steps) {
      if (delivers_data(step)) step.semaphore = sender;
    }
  }
}

}  // namespace

void infer_waits(Program& program, const Device& device,
                 const std::function<void(Cycle)>& on_progress) {
  Outcome probe =
      simulate(program, device,
               {.keep_transfers = true, .keep_step_times = true, .on_progress = on_progress});
  const Arrivals arrivals = find_arrivals(program, device, probe);
  std::ranges::sort(probe.transfers, {}, [](const TransferRecord& record) {
    return std::tie(record.processor, record.step, record.leg);
  });
  add_barriers(program, probe, whole_cycles(device.constants.traced_issue_cycles));
  add_queue_waits(program);
  add_arrival_waits(program, arrivals);
}

}  // namespace npe::detail
