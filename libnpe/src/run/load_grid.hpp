#pragma once

#include <vector>

#include "run/run.hpp"

namespace npe::detail::run {

/// How busy every link and DRAM channel is, in percent, in each of a few equal windows of time.
/// Needs Outcome::transfers.
class LoadGrid {
 public:
  LoadGrid(const Run& run, int most_windows);

  std::size_t windows() const { return links_.size(); }
  Cycle window_cycles() const { return window_cycles_; }
  std::size_t window_at(Cycle time) const {
    return std::min(static_cast<std::size_t>(time / window_cycles_), windows() - 1);
  }
  double link_pct(std::size_t window, device::LinkId link) const { return links_[window][link]; }
  /// Of the channel's peak. Channels are numbered chip after chip.
  double channel_pct(std::size_t window, std::size_t channel) const {
    return channels_[window][channel];
  }
  /// Of the peak of all of one chip's banks.
  double dram_pct(std::size_t window, std::size_t chip_index) const;

 private:
  Cycle window_cycles_;
  std::size_t channels_per_chip_;
  std::size_t banks_per_chip_;
  std::vector<std::vector<float>> links_;
  std::vector<std::vector<float>> channels_;
};

}  // namespace npe::detail::run
