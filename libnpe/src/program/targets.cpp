#include "program/targets.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "device/routing.hpp"
#include "npe/error.hpp"

namespace npe::detail::program {

std::uint32_t chip_index(const Program& program, int chip) {
  return static_cast<std::uint32_t>(std::ranges::lower_bound(program.chips, chip) -
                                    program.chips.begin());
}

RectangleId Targets::rectangle(device::TileId sender, Noc noc, Coord one, Coord other,
                               bool include_sender) {
  const Coord low{std::min(one.x, other.x), std::min(one.y, other.y)};
  const Coord high{std::max(one.x, other.x), std::max(one.y, other.y)};
  return wrapping_rectangle(sender, noc, low, high, include_sender);
}

RectangleId Targets::wrapping_rectangle(device::TileId sender, Noc noc, Coord low, Coord high,
                                        bool include_sender) {
  const std::tuple key{sender, noc, low, high, include_sender};
  if (const auto known = rectangles_.find(key); known != rectangles_.end()) return known->second;

  const bool ascending = device_.nocs[device::index_of(noc)].step > 0;
  Rectangle rectangle{ascending ? low : high, ascending ? high : low, {}};
  for (int y = low.y; y <= high.y + (high.y < low.y ? device_.height : 0); ++y) {
    for (int x = low.x; x <= high.x + (high.x < low.x ? device_.width : 0); ++x) {
      const Coord at{x % device_.width, y % device_.height};
      if (device_.is_live_worker(at))
        rectangle.receivers.push_back(device_.tile_id(device_.chip_index(sender), at));
    }
  }
  if (!include_sender && rectangle.receivers.size() > 1) std::erase(rectangle.receivers, sender);
  if (rectangle.receivers.empty()) {
    throw InputError(fmt::format("the multicast to ({},{})-({},{}) reaches no worker of {}", low.x,
                                 low.y, high.x, high.y, device_.name));
  }
  program_.rectangles.push_back(std::move(rectangle));
  return rectangles_[key] = static_cast<RectangleId>(program_.rectangles.size() - 1);
}

device::TileId Targets::ethernet_tile(device::EthernetPort port) const {
  if (port.channel >= std::ssize(device_.ethernet_channels)) {
    throw InputError(fmt::format("{} has no Ethernet channel {}", device_.name, port.channel));
  }
  return device_.tile_id(chip_index(program_, port.chip), device_.ethernet_channels[port.channel]);
}

namespace {

std::int64_t delivered_bytes(const device::FabricSend& send, const device::FabricTarget& target) {
  if (send.ends_at_first_word) return sizeof(std::uint32_t);
  return send.targets.size() > 1 ? target.bytes : device::kWholePayload;
}

}  // namespace

RouteId Targets::route(device::TileId sender, Noc noc, const device::FabricSend& send,
                       const std::vector<device::Crossing>& crossings) {
  if (const auto known = routes_.find({sender, noc, send}); known != routes_.end()) {
    return known->second;
  }
  std::vector<Leg> legs;
  const auto add = [&](int parent, device::TileId to, Noc leg_noc) {
    legs.push_back({parent, parent < 0 ? sender : legs[parent].to, to, device_.usable(leg_noc)});
    return static_cast<int>(legs.size()) - 1;
  };
  const int at_mux =
      send.mux ? add(-1, device_.tile_id(device_.chip_index(sender), send.mux->core), noc) : -1;
  const Noc first_noc = send.mux ? send.mux->noc : noc;

  std::vector<int> arrivals;  // The Ethernet leg of each crossing.
  for (const device::Crossing& crossing : crossings) {
    const bool is_first = crossing.parent < 0;
    const int before = is_first ? at_mux : arrivals[crossing.parent];
    const int at_router =
        add(before, ethernet_tile(crossing.from), is_first ? first_noc : kRouterNoc);
    legs[at_router].goes_straight_on = !is_first && !crossing.turns;
    const int arrival = add(at_router, ethernet_tile(crossing.to), kRouterNoc);
    legs[arrival].crossing = is_first ? 1 : legs[before].crossing + 1;
    // Routers keep off the workers' channel, and parallel links alternate between two others.
    legs[arrival].router_vc = static_cast<std::uint8_t>(2 + (crossing.plane % 2));
    arrivals.push_back(arrival);
    if (!crossing.delivers) continue;
    for (const device::FabricTarget& target : send.targets) {
      const device::TileId tile =
          device_.tile_id(chip_index(program_, crossing.to.chip), target.tile);
      Leg& delivery = legs[add(arrival, tile, kRouterNoc)];
      delivery.bytes = delivered_bytes(send, target);
      delivery.delivers = true;
    }
    if (!send.targets.empty()) legs.back().increment = send.increment;
  }
  program_.has_2d_routes |= std::holds_alternative<device::GridReach>(send.reach) ||
                            std::ranges::any_of(crossings, &device::Crossing::turns);
  if (send.writes_only_header)
    legs.front().bytes = static_cast<std::int64_t>(device_.constants.fabric_header_bytes);
  program_.routes.push_back(std::move(legs));
  return routes_[{sender, noc, send}] = static_cast<RouteId>(program_.routes.size() - 1);
}

}  // namespace npe::detail::program
