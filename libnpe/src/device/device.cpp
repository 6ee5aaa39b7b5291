#include "device/device.hpp"

#include <algorithm>
#include <set>

namespace npe::detail {
namespace {

template <class Value>
bool has(const std::vector<Value>& values, const Value& value) {
  return std::ranges::find(values, value) != values.end();
}

std::vector<int> worker_positions(const Device& device, int Coord::* axis) {
  std::set<int> positions;
  for (TileId tile = 0; tile < device.tile_count(); ++tile) {
    const Coord at = device.coord(tile);
    if (device.is_live_worker(at)) positions.insert(at.*axis);
  }
  return {positions.begin(), positions.end()};
}

}  // namespace

bool Device::is_live_worker(Coord at) const {
  return kind(at) == TileKind::worker && !has(harvested_rows, at.y) &&
         !has(harvested_columns, at.x);
}

int Device::dram_channel_at(Coord at) const {
  if (kind(at) != TileKind::dram) return -1;
  const auto owner = std::ranges::find_if(
      dram_channels, [&](const DramChannel& channel) { return has(channel.tiles, at); });
  return owner == dram_channels.end() ? -1 : static_cast<int>(owner - dram_channels.begin());
}

std::vector<int> Device::dram_banks() const {
  std::vector<int> banks;
  for (int channel = 0; channel < std::ssize(dram_channels); ++channel) {
    if (!has(harvested_dram_channels, channel)) banks.push_back(channel);
  }
  return banks;
}

std::vector<int> Device::worker_columns() const { return worker_positions(*this, &Coord::x); }
std::vector<int> Device::worker_rows() const { return worker_positions(*this, &Coord::y); }

Device Device::unharvested() const {
  Device whole = *this;
  whole.harvested_rows = whole.harvested_columns = whole.harvested_dram_channels = {};
  return whole;
}

}  // namespace npe::detail
