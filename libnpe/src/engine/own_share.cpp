#include "engine/own_share.hpp"

namespace npe::detail::engine {

void keep_own_share(const program::Program& own, Cycle own_start, Outcome& outcome) {
  const device::Device& device = own.device();
  const std::size_t tiles = own.chips.size() * device.tile_count();
  outcome.chips.resize(own.chips.size());
  outcome.processors.resize(own.processors.size());
  if (!outcome.links.empty()) {
    outcome.links.resize(tiles * device::kLinksPerTile);
    outcome.channels.resize(own.chips.size() * device.dram_channels.size());
  }
  std::erase_if(outcome.ethernet, [&](const auto& link) {
    return own.routes.empty() || std::max(link.first, link.second.to) >= tiles;
  });

  const auto shift = [&](auto&... times) {
    ((times = std::max<Cycle>(0, times - own_start)), ...);
  };
  shift(outcome.end, outcome.last_transfer.end);
  for (ChipOutcome& chip : outcome.chips) shift(chip.end, chip.own_end, chip.last_data_arrival);
  for (ProcessorOutcome& processor : outcome.processors) {
    shift(processor.end, processor.last_completion, processor.last_data_arrival);
    for (Stall& stall : processor.stalls) shift(stall.end);
    for (program::StepTimes& times : processor.step_times) shift(times.entered, times.left);
    processor.is_contended = true;
  }
  for (TransferRecord& record : outcome.transfers)
    shift(record.issued, record.data_start, record.data_end, record.completed);
  for (LinkCounters& link : outcome.links)
    link.contended_cycles = std::min(link.contended_cycles, outcome.end);
}

}  // namespace npe::detail::engine
