#include "run/load_grid.hpp"

#include <algorithm>
#include <numeric>

#include "run/load_over_time.hpp"

namespace npe::detail::run {

LoadGrid::LoadGrid(const Run& run, int most_windows)
    : window_cycles_((run.outcome.end / most_windows) + 1),
      channels_per_chip_(run.device().dram_channels.size()),
      banks_per_chip_(run.device().dram_banks().size()) {
  const device::Device& device = run.device();
  const double port_in_channels = device.constants.flit_bytes / device.constants.dram_peak_rate();
  LoadOverTime load(run, window_cycles_);
  for (Cycle window = 0; window * window_cycles_ <= run.outcome.end; ++window) {
    load.move_to(window);
    auto& links = links_.emplace_back(run.outcome.links.size());
    auto& channels = channels_.emplace_back(run.outcome.channels.size());
    for (const device::LinkId link : load.loaded_links()) {
      links[link] = static_cast<float>(load.load(link).util_pct);
      const int channel =
          device::is_niu(link) ? device.dram_channel_at(device.coord(device::tile_of(link))) : -1;
      if (channel < 0) continue;
      float& busy =
          channels[(device.chip_index(device::tile_of(link)) * channels_per_chip_) + channel];
      busy = std::min(100.0F, busy + static_cast<float>(links[link] * port_in_channels));
    }
  }
}

double LoadGrid::dram_pct(std::size_t window, std::size_t chip_index) const {
  const auto channels =
      std::span(channels_[window]).subspan(chip_index * channels_per_chip_, channels_per_chip_);
  return std::accumulate(channels.begin(), channels.end(), 0.0) /
         static_cast<double>(std::max<std::size_t>(1, banks_per_chip_));
}

}  // namespace npe::detail::run
