#include <algorithm>
#include <tuple>

#include "run/run.hpp"

namespace npe::detail {

std::vector<std::span<const TransferRecord>> group_by_transfer(
    std::vector<TransferRecord>& records) {
  std::ranges::sort(records, {}, [](const TransferRecord& record) {
    return std::tie(record.processor, record.step, record.leg);
  });
  std::vector<std::span<const TransferRecord>> groups;
  for (auto first = records.begin(); first != records.end();) {
    const auto last = std::find_if(first, records.end(), [&](const TransferRecord& record) {
      return record.processor != first->processor || record.step != first->step;
    });
    groups.emplace_back(first, last);
    first = last;
  }
  return groups;
}

std::vector<TransferResult> list_transfers(
    const Run& run, const std::vector<std::span<const TransferRecord>>& all) {
  const Device& device = run.device();
  std::vector<TransferResult> transfers;
  transfers.reserve(all.size());
  for (const auto& legs : all) {
    const TransferRecord& first = legs.front();
    const Step& step = run.step_of(first);
    const TileId source = tile_of(run.outcome.flow_links[first.flow].front());
    const TileId destination = tile_of(run.outcome.flow_links[legs.back().flow].back());
    // The first four kinds of step are the four kinds of transfer, in the same order.
    TransferResult transfer{static_cast<std::int32_t>(first.processor),
                            static_cast<TransferKind>(step.kind),
                            step.noc,
                            device.coord(source),
                            device.coord(destination),
                            run.chip_of(destination),
                            step.amount,
                            first.issued,
                            first.completed,
                            0};
    if (step.kind == StepKind::multicast) {
      transfer.destination = run.program.rectangles[step.target].first;
    }
    for (const TransferRecord& leg : legs) {
      transfer.end = std::max(transfer.end, leg.data_end);
      transfer.delay_cycles += leg.delay_cycles;
    }
    transfers.push_back(transfer);
  }
  return transfers;
}

}  // namespace npe::detail
