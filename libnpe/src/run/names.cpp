#include <fmt/format.h>

#include "run/run.hpp"

namespace npe::detail::run {

std::string Run::chip_prefix(std::uint32_t chip_index) const {
  return program.chips.size() > 1 ? fmt::format("chip {} ", program.chips[chip_index]) : "";
}

std::string Run::link_name(device::LinkId link) const {
  const Coord at = device().coord(device::tile_of(link));
  return fmt::format("{}NOC{} ({},{}) {}", chip_prefix(device().chip_index(device::tile_of(link))),
                     device::index_of(device::noc_of(link)), at.x, at.y,
                     device::port_name(device::port_of(link)));
}

std::string Run::channel_name(std::size_t channel) const {
  const std::size_t per_chip = device().dram_channels.size();
  return fmt::format("{}DRAM channel {}", chip_prefix(channel / per_chip), channel % per_chip);
}

std::string Run::processor_name(std::size_t processor) const {
  const program::Processor& named = program.processors[processor];
  const Coord at = device().coord(named.tile);
  return fmt::format("{}{} ({},{})", chip_prefix(device().chip_index(named.tile)), named.name, at.x,
                     at.y);
}

std::string Run::ethernet_name(device::TileId from) const {
  const Coord at = device().coord(from);
  return fmt::format("chip {} ({},{}) to chip {}", chip_of(from), at.x, at.y,
                     chip_of(outcome.ethernet.at(from).to));
}

}  // namespace npe::detail::run
