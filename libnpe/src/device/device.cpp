#include "device/device.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "npe/error.hpp"

namespace npe::detail::device {
namespace {

template <class Value>
bool is_among(const std::vector<Value>& values, const Value& value) {
  return std::ranges::find(values, value) != values.end();
}

// The columns, or else the rows, that have a live worker.
std::vector<int> worker_positions(const Device& device, bool by_columns) {
  std::vector<int> positions;
  for (int line = 0; line < (by_columns ? device.width : device.height); ++line) {
    for (int along = 0; along < (by_columns ? device.height : device.width); ++along) {
      if (!device.is_live_worker(by_columns ? Coord{line, along} : Coord{along, line})) continue;
      positions.push_back(line);
      break;
    }
  }
  return positions;
}

}  // namespace

bool Device::is_live_worker(Coord at) const {
  return kind(at) == TileKind::worker && !is_among(harvested_rows, at.y) &&
         !is_among(harvested_columns, at.x);
}

int Device::dram_channel_at(Coord at) const {
  if (kind(at) != TileKind::dram) return -1;
  const auto owner = std::ranges::find_if(
      dram_channels, [&](const DramChannel& channel) { return is_among(channel.tiles, at); });
  return owner == dram_channels.end() ? -1 : static_cast<int>(owner - dram_channels.begin());
}

std::vector<int> Device::dram_banks() const {
  std::vector<int> banks;
  for (int channel = 0; channel < std::ssize(dram_channels); ++channel) {
    if (!is_among(harvested_dram_channels, channel)) banks.push_back(channel);
  }
  return banks;
}

std::vector<int> Device::worker_columns() const { return worker_positions(*this, true); }
std::vector<int> Device::worker_rows() const { return worker_positions(*this, false); }

Device Device::unharvested() const {
  Device whole = *this;
  whole.harvested_rows = whole.harvested_columns = whole.harvested_dram_channels = {};
  return whole;
}

void check_deadlock_freedom(const Device& device) {
  const Constants& constants = device.constants;
  if (constants.response_channels == 0) {
    throw DeviceError(fmt::format(
        "{} could deadlock: with no response_channels, a tile that holds all the reads it can "
        "blocks the requests behind them, and with those the responses that would free it",
        device.name));
  }
  for (const auto& [name, count] : {std::pair("request_channels", constants.request_channels),
                                    std::pair("response_channels", constants.response_channels)}) {
    if (static_cast<int>(count) % device.dateline_sides() == 0) continue;
    throw DeviceError(fmt::format(
        "{} could deadlock: packets can wait for each other round a ring of a torus, unless each "
        "channel has a twin for those past the dateline. So {} must be even, not {}",
        device.name, name, count));
  }
}

void check_noc(Noc noc, const Device& device) {
  if (device.has(noc)) return;
  throw InputError(fmt::format(
      "there is no NoC{}: {} has {}", index_of(noc), device.name,
      device.noc_count == 1 ? "only NoC0" : fmt::format("NoC0 to NoC{}", device.noc_count - 1)));
}

}  // namespace npe::detail::device
