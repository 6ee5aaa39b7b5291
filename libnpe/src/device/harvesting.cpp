#include "device/harvesting.hpp"

#include <algorithm>

#include "support/thresholds.hpp"

namespace npe::detail::device {
namespace {

// ttnn's grids start at the first live line and have no holes. So where several lines are at work,
// one that they skip is harvested. Otherwise the config's guess stands, as far as it can.
std::vector<int> harvested_among(const std::vector<int>& all, const std::set<int>& seen,
                                 const std::vector<int>& guess) {
  std::vector<int> unseen;
  std::ranges::copy_if(all, std::back_inserter(unseen),
                       [&](int one) { return !seen.contains(one); });
  const auto is_skipped = [&](int one) { return !seen.empty() && one < *seen.rbegin(); };
  const bool holes_tell = seen.size() >= threshold::kLeastLinesOfGrid &&
                          std::ranges::count_if(unseen, is_skipped) <= std::ssize(guess);
  std::ranges::sort(unseen, std::greater(), [&](int one) {
    return std::tuple(holes_tell && is_skipped(one), std::ranges::count(guess, one), one);
  });
  unseen.resize(std::min(unseen.size(), guess.size()));
  return unseen;
}

}  // namespace

Device with_harvesting_of(const std::set<Coord>& tiles, Device device) {
  std::set<int> columns;
  std::set<int> rows;
  std::set<int> channels;
  for (const Coord at : tiles) {
    if (!device.contains(at)) continue;
    if (device.kind(at) == TileKind::dram) channels.insert(device.dram_channel_at(at));
    if (device.kind(at) != TileKind::worker) continue;
    columns.insert(at.x);
    rows.insert(at.y);
  }
  const Device whole = device.unharvested();
  device.harvested_columns =
      harvested_among(whole.worker_columns(), columns, device.harvested_columns);
  device.harvested_rows = harvested_among(whole.worker_rows(), rows, device.harvested_rows);
  device.harvested_dram_channels =
      harvested_among(whole.dram_banks(), channels, device.harvested_dram_channels);
  return device;
}

}  // namespace npe::detail::device
