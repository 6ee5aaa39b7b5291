#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "device/fabric.hpp"
#include "program/program.hpp"

namespace npe::detail::program {

/// Fabric routers forward and deliver on this NoC, whatever the sender used.
constexpr Noc kRouterNoc = Noc::noc1;

std::uint32_t chip_index(const Program& program, int chip);

/// Adds multicast rectangles and fabric routes to a program, each once. Throws InputError.
class Targets {
 public:
  Targets(const device::Device& device, Program& program) : device_(device), program_(program) {}

  /// The live workers between two opposite corners, given in either order.
  RectangleId rectangle(device::TileId sender, Noc noc, Coord one, Coord other,
                        bool include_sender);
  /// Those from `low` upwards to `high`, round the torus where that lies before it.
  RectangleId wrapping_rectangle(device::TileId sender, Noc noc, Coord low, Coord high,
                                 bool include_sender);

  /// The program's chips must include all that `crossings` visit.
  RouteId route(device::TileId sender, Noc noc, const device::FabricSend& send,
                const std::vector<device::Crossing>& crossings);

 private:
  device::TileId ethernet_tile(device::EthernetPort port) const;

  const device::Device& device_;
  Program& program_;
  std::map<std::tuple<device::TileId, Noc, Coord, Coord, bool>, RectangleId> rectangles_;
  std::map<std::tuple<device::TileId, Noc, device::FabricSend>, RouteId> routes_;
};

}  // namespace npe::detail::program
