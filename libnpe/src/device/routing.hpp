#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "device/device.hpp"

namespace npe::detail::device {

/// The ways out of a router, plus the way in from its own tile.
enum class Port : std::uint8_t { in, out, east, south, west, north };

/// A link is named after the router that it leaves; `in` after the router that it enters.
using LinkId = std::uint32_t;

constexpr std::uint32_t kPortsPerRouter = 6;
constexpr std::uint32_t kLinksPerTile = kMostNocs * kPortsPerRouter;

constexpr LinkId link_id(TileId tile, Noc noc, Port port) {
  return (tile * kLinksPerTile) + (static_cast<std::uint32_t>(noc) * kPortsPerRouter) +
         static_cast<std::uint32_t>(port);
}
constexpr TileId tile_of(LinkId link) { return link / kLinksPerTile; }
constexpr Noc noc_of(LinkId link) { return static_cast<Noc>(link / kPortsPerRouter % kMostNocs); }
constexpr Port port_of(LinkId link) { return static_cast<Port>(link % kPortsPerRouter); }
constexpr bool is_niu(LinkId link) { return port_of(link) <= Port::out; }

std::string_view port_name(Port port);

/// How many links join the routers of one NoC on one chip.
int links_per_noc(const Device& device);

struct Hop {
  LinkId link = 0;
  /// Packets past a ring's dateline use other virtual channels, so no wait can close a circle.
  bool past_dateline = false;
};

/// The links from one tile to another on the same chip, both NIU ports included.
std::vector<Hop> route(const Device& device, Noc noc, TileId from, TileId to);

struct Branch {
  LinkId link = 0;
  std::uint32_t parent = 0;  ///< An earlier branch. The first is the sender's `in` port.
  int depth = 0;             ///< Router-to-router hops from the sender, this one included.
  bool past_dateline = false;
};

/// The multicast tree: along x to `corner`'s column unless the sender is already above or below
/// the rectangle, one trunk along y, then a branch along each row. `corner` is where the NoC's
/// direction of travel enters the rectangle.
std::vector<Branch> multicast_tree(const Device& device, Noc noc, TileId sender, Coord corner,
                                   const std::vector<TileId>& receivers);

}  // namespace npe::detail::device
