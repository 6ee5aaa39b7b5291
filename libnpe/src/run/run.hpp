#pragma once

#include <span>
#include <vector>

#include "device/system.hpp"
#include "engine/engine.hpp"

namespace npe::detail {

/// A program with the outcome of simulating it. Both must outlive this.
struct Run {
  const System& system;
  const Program& program;
  const Outcome& outcome;

  const Device& device() const { return system.device; }
  int chip_of(TileId tile) const { return program.chips[device().chip_index(tile)]; }
  /// "chip 3 " if the op has several chips.
  std::string chip_prefix(std::uint32_t chip_index) const;
  std::string link_name(LinkId link) const;
  /// Channels are numbered chip after chip.
  std::string channel_name(std::size_t channel) const;
  std::string processor_name(std::size_t processor) const;
  std::string ethernet_name(TileId from) const;
  const Step& step_of(const TransferRecord& record) const {
    return program.processors[record.processor].steps[record.step];
  }
};

/// Fills in a result's times and statistics. `unimpeded` is the congestion-free outcome.
void add_statistics(const Run& run, const Outcome& unimpeded, OpResult& result);

/// The records of each transfer: one, or one for each on-chip leg of a send. Transfers are in
/// program order. Sorts `records`, which the spans point into.
std::vector<std::span<const TransferRecord>> group_by_transfer(
    std::vector<TransferRecord>& records);

std::vector<TransferResult> list_transfers(const Run& run,
                                           const std::vector<std::span<const TransferRecord>>& all);

}  // namespace npe::detail
