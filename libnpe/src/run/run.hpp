#pragma once

#include <memory>
#include <span>
#include <vector>

#include "device/system.hpp"
#include "engine/engine.hpp"
#include "reconstruct/evidence.hpp"

namespace npe::detail::run {

/// Part of a long op's rounds, and its weight in the figures of the whole.
struct SampleRun {
  double weight = 1;
  const program::Program* program = nullptr;
  std::shared_ptr<const engine::Outcome> outcome;
};

/// The weighted sum of the samples' times and counters, without the details of any one run.
engine::Outcome extrapolate(const std::vector<SampleRun>& samples);

/// A program with its evidence and the outcome of simulating it. All must outlive this.
struct Run {
  const program::Program& program;
  const reconstruct::Evidence& evidence;
  const engine::Outcome& outcome;
  /// If there are any, the outcome is extrapolated from them, and the program is the first's.
  std::vector<SampleRun> samples = {};  // NOLINT(readability-redundant-member-init)

  /// With the weight and the run of each sample, or else with 1 and this run.
  template <class Visit>
  void for_each_sample(const Visit& visit) const {
    if (samples.empty()) visit(1.0, *this);
    for (const SampleRun& sample : samples)
      visit(sample.weight, Run{*sample.program, evidence, *sample.outcome});
  }

  const device::Device& device() const { return program.device(); }
  int chip_of(device::TileId tile) const { return program.chip_of(tile); }
  /// "chip 3 " if the op has several chips.
  std::string chip_prefix(std::uint32_t chip_index) const;
  std::string link_name(device::LinkId link) const;
  /// Channels are numbered chip after chip.
  std::string channel_name(std::size_t channel) const;
  std::string processor_name(std::size_t processor) const;
  std::string ethernet_name(device::TileId from) const;
  /// Needs an unrolled program.
  const program::Transfer& transfer_of(const engine::TransferRecord& record) const {
    return std::get<program::Transfer>(
        program.processors[record.step.processor].steps[record.step.step].effect);
  }
};

/// When each chip would end if no processor delayed another. Where several can meet, this takes a
/// run of Model::none, unless that is `known`.
std::vector<engine::ChipOutcome> congestion_free_ends(
    const Run& run, const Control& control, std::optional<engine::Outcome> known = std::nullopt);

/// Fills in a result's times and statistics. It lists only so many of the busiest links and NIUs.
void add_statistics(const Run& run, OpResult& result, std::size_t most_links = SIZE_MAX);
/// Completes them, from congestion_free_ends().
void add_congestion(const Run& run, const std::vector<engine::ChipOutcome>& free_ends,
                    OpResult& result);

/// The records of each transfer, in program order: one, or one for each on-chip leg of a send.
class RecordsByTransfer {
 public:
  explicit RecordsByTransfer(const engine::Outcome& outcome);
  RecordsByTransfer(const RecordsByTransfer&) = delete;
  RecordsByTransfer& operator=(const RecordsByTransfer&) = delete;
  ~RecordsByTransfer() = default;

  std::vector<std::span<const engine::TransferRecord>> transfers;
  std::vector<std::uint32_t> transfer_of_record;  ///< By index into Outcome::transfers.

 private:
  std::vector<engine::TransferRecord> sorted_;
};

std::vector<TransferResult> list_transfers(const Run& run);

}  // namespace npe::detail::run
