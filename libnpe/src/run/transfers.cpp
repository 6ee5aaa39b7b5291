#include <algorithm>
#include <numeric>

#include "run/run.hpp"

namespace npe::detail::run {

RecordsByTransfer::RecordsByTransfer(const engine::Outcome& outcome)
    : transfer_of_record(outcome.transfers.size()) {
  const std::vector<engine::TransferRecord>& records = outcome.transfers;
  std::vector<std::uint32_t> order(records.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](std::uint32_t i) { return std::pair(records[i].step, records[i].leg); });
  sorted_.reserve(records.size());
  for (const std::uint32_t i : order) {
    const bool is_next_leg = !sorted_.empty() && sorted_.back().step == records[i].step;
    sorted_.push_back(records[i]);
    if (!is_next_leg) transfers.emplace_back(&sorted_.back(), 0);
    transfers.back() = {transfers.back().data(), transfers.back().size() + 1};
    transfer_of_record[i] = transfers.size() - 1;
  }
}

std::vector<TransferResult> list_transfers(const Run& run) {
  const RecordsByTransfer records(run.outcome);
  const device::Device& device = run.device();
  std::vector<TransferResult> transfers;
  transfers.reserve(records.transfers.size());
  for (const auto& legs : records.transfers) {
    const engine::TransferRecord& first = legs.front();
    const program::Transfer& step = run.transfer_of(first);
    const device::TileId source = device::tile_of(run.outcome.flow_links[first.flow].front());
    const device::TileId destination =
        device::tile_of(run.outcome.flow_links[legs.back().flow].back());
    TransferResult transfer{static_cast<std::int32_t>(first.step.processor),
                            step.kind,
                            step.noc,
                            device.coord(source),
                            device.coord(destination),
                            run.chip_of(destination),
                            step.bytes,
                            first.issued,
                            first.completed,
                            0};
    if (step.kind == TransferKind::multicast) {
      transfer.destination = run.program.rectangle(step).first;
    }
    for (const engine::TransferRecord& leg : legs) {
      transfer.end = std::max(transfer.end, leg.data_end);
      transfer.delay_cycles += leg.delay_cycles;
    }
    transfers.push_back(transfer);
  }
  return transfers;
}

}  // namespace npe::detail::run
