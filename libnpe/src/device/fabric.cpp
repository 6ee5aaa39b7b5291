#include "device/fabric.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/range/iterator_range.hpp>
#include <tuple>

#include "npe/error.hpp"

namespace npe::detail::device {

// One direction of a link. Links that a topology merely lists have no heading.
struct Wire {
  EthernetPort from;
  EthernetPort to;
  int plane = 0;
  std::optional<Direction> heading;
};

using Wires =
    boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, Wire>;

namespace {

Direction turned(Direction direction, int quarters) {
  return static_cast<Direction>((static_cast<int>(direction) + quarters) % 4);
}

bool is_vertical(std::optional<Direction> heading) {
  return heading == Direction::north || heading == Direction::south;
}

std::optional<int> neighbour(const MeshLayout& layout, Coord at, Direction direction) {
  constexpr std::array<Coord, 4> kSteps{{{0, -1}, {1, 0}, {0, 1}, {-1, 0}}};
  const Coord step = kSteps[static_cast<std::size_t>(direction)];
  Coord next{at.x + step.x, at.y + step.y};
  if (layout.wraps_rows) next.x = (next.x + layout.columns) % layout.columns;
  if (layout.wraps_columns) next.y = (next.y + layout.rows) % layout.rows;
  if (next == at || next.x < 0 || next.x >= layout.columns || next.y < 0 || next.y >= layout.rows) {
    return std::nullopt;
  }
  const int chip = layout.chips[(next.y * layout.columns) + next.x];
  return chip < 0 ? std::nullopt : std::optional(chip);
}

}  // namespace

struct Fabric::Graph {
  Wires wires;  // A chip's vertex is its id.
  std::map<EthernetPort, int> forwarding;
  std::map<int, Coord> positions;
  bool turns_at_corners = false;

  void add(const Wire& wire) { boost::add_edge(wire.from.chip, wire.to.chip, wire, wires); }

  template <class Test>
  std::vector<Wire> leaving(int chip, const Test& test) const {
    std::vector<Wire> found;
    if (static_cast<std::size_t>(chip) >= boost::num_vertices(wires)) return found;
    for (const auto& edge : boost::make_iterator_range(boost::out_edges(chip, wires))) {
      if (test(wires[edge])) found.push_back(wires[edge]);
    }
    return found;
  }

  Wire by_channel(int chip, int channel) const {
    const auto found =
        leaving(chip, [&](const Wire& wire) { return wire.from.channel == channel; });
    if (found.empty()) {
      throw InputError(fmt::format(
          "the topology has no link on Ethernet channel {} of chip {}; keep the run's own "
          "topology.json beside its traces",
          channel, chip));
    }
    return found.front();
  }

  std::optional<Wire> onward(const Wire& last, Direction heading) const {
    const auto found = leaving(last.to.chip, [&](const Wire& wire) {
      return wire.plane == last.plane && wire.heading == heading;
    });
    return found.empty() ? std::nullopt : std::optional(found.front());
  }

  [[noreturn]] static void dead_end(const Wire& last) {
    throw InputError(
        fmt::format("the packet must go on from chip {}, but the topology has no "
                    "link for it there",
                    last.to.chip));
  }

  Wire straight_on(const Wire& last) const {
    if (!last.heading) {
      const auto next = forwarding.find(last.to);
      if (next == forwarding.end()) dead_end(last);
      return by_channel(last.to.chip, next->second);
    }
    for (const int quarters : {0, 1, 3}) {
      if (const auto wire = onward(last, turned(*last.heading, quarters))) return *wire;
      if (!turns_at_corners) break;
    }
    dead_end(last);
  }

  // Extends `route` by `hops` crossings in one direction, after crossing `parent` over `last`.
  void extend(std::vector<Crossing>& route, int parent, Wire last, Direction heading, int hops,
              bool delivers) const {
    for (int hop = 0; hop < hops; ++hop) {
      const auto next = onward(last, heading);
      if (!next) dead_end(last);
      route.push_back({parent, next->from, next->to, delivers, next->heading != last.heading});
      last = *next;
      parent = static_cast<int>(route.size()) - 1;
    }
  }

  std::vector<Crossing> route(int chip, int channel, LineReach reach) const {
    if (reach.start_distance < 1 || reach.range < 1) {
      throw InputError("a fabric packet must cross at least one link and reach at least one chip");
    }
    std::vector<Crossing> route;
    Wire wire = by_channel(chip, channel);
    for (int hop = 1; hop < reach.start_distance + reach.range; ++hop) {
      if (hop > 1) wire = straight_on(wire);
      route.push_back({hop - 2, wire.from, wire.to, hop >= reach.start_distance});
    }
    return route;
  }

  std::vector<Crossing> route(int chip, int channel, GridReach reach) const {
    const Wire first = by_channel(chip, channel);
    if (!first.heading) throw InputError("a 2D fabric packet needs a topology with routing planes");
    const bool vertical = is_vertical(first.heading);
    const int sideways_hops = *first.heading == Direction::west ? reach.west_hops : reach.east_hops;
    // A unicast's turning chip is counted among its horizontal hops.
    const int turns = vertical && !reach.multicast && reach.east_hops + reach.west_hops > 0 ? 1 : 0;
    const int trunk_hops = vertical ? reach.vertical_hops + turns : sideways_hops;
    if (trunk_hops < 1) throw InputError("a 2D fabric packet has no hops in its first direction");

    std::vector<Crossing> route{{-1, first.from, first.to, reach.multicast}};
    extend(route, 0, first, *first.heading, trunk_hops - 1, reach.multicast);
    for (int i = reach.multicast ? 0 : trunk_hops - 1; vertical && i < trunk_hops; ++i) {
      const Wire trunk{route[i].from, route[i].to, first.plane, first.heading};
      extend(route, i, trunk, Direction::east, reach.east_hops - turns, reach.multicast);
      extend(route, i, trunk, Direction::west, reach.west_hops - turns, reach.multicast);
    }
    route.back().delivers = true;
    return route;
  }

  // Vertical steps come first, as in the 2D fabric.
  std::vector<Crossing> route(int chip, int /*channel*/, ChipReach reach) const {
    const std::size_t chips = boost::num_vertices(wires);
    std::vector<int> distance(std::max<std::size_t>(chips, chip + 1), 0);
    if (std::cmp_less(reach.chip, chips)) {
      std::vector<boost::default_color_type> colours(chips);
      const auto recorder = boost::record_distances(distance.data(), boost::on_tree_edge());
      boost::breadth_first_search(
          wires, reach.chip,
          boost::visitor(boost::make_bfs_visitor(recorder)).color_map(colours.data()));
    }
    std::vector<Crossing> route;
    std::optional<Direction> heading;
    for (int at = chip; route.empty() || at != reach.chip; at = route.back().to.chip) {
      auto closer =
          leaving(at, [&](const Wire& wire) { return distance[wire.to.chip] == distance[at] - 1; });
      if (closer.empty()) {
        throw InputError(fmt::format("no link leads from chip {} to chip {}", chip, reach.chip));
      }
      std::ranges::stable_partition(closer, is_vertical, &Wire::heading);
      std::erase_if(closer,
                    [next = closer[0].to.chip](const Wire& w) { return w.to.chip != next; });
      const Wire& wire = closer[reach.link % closer.size()];
      const bool turns = !route.empty() && wire.heading != heading;
      route.push_back({static_cast<int>(route.size()) - 1, wire.from, wire.to, false, turns});
      heading = wire.heading;
    }
    route.back().delivers = true;
    return route;
  }
};

RouterSlots router_slots(FabricMode mode, const Constants& constants) {
  const int sender_channels = std::max(1, 2 * mode.dimensions);
  const double room = constants.fabric_buffer_bytes /
                      (constants.fabric_packet_bytes + constants.fabric_header_bytes);
  const auto most = static_cast<int>(constants.fabric_buffer_packets);
  RouterSlots slots{most, most};
  while (slots.receiver > 1 && (sender_channels * slots.sender) + slots.receiver > room)
    slots = {slots.receiver / 2, slots.sender};
  return slots;
}

Fabric::Fabric() : graph_(std::make_unique<Graph>()) {}
Fabric::Fabric(Fabric&&) noexcept = default;
Fabric& Fabric::operator=(Fabric&&) noexcept = default;
Fabric::~Fabric() = default;

void Fabric::add_mesh(const MeshLayout& layout, const std::vector<PlanePort>& ports) {
  graph_->turns_at_corners = layout.turns_at_corners;
  std::map<int, Coord> positions;
  for (int i = 0; i < std::ssize(layout.chips); ++i) {
    if (layout.chips[i] >= 0) positions[layout.chips[i]] = {i % layout.columns, i / layout.columns};
  }
  std::map<std::tuple<int, int, Direction>, int> channels;
  for (const PlanePort& port : ports) {
    channels[{port.chip, port.plane, port.direction}] = port.channel;
  }
  for (const auto& [chip, plane, direction, channel] : ports) {
    if (!positions.contains(chip)) continue;
    const auto next = neighbour(layout, positions[chip], direction);
    const auto far = next ? channels.find({*next, plane, turned(direction, 2)}) : channels.end();
    if (far == channels.end()) continue;
    graph_->add({{chip, channel}, {std::get<0>(far->first), far->second}, plane, direction});
  }
  graph_->positions.merge(positions);
}

void Fabric::add_link(EthernetPort one, EthernetPort other) {
  graph_->add({one, other, 0, std::nullopt});
  graph_->add({other, one, 0, std::nullopt});
}

void Fabric::add_forwarding(EthernetPort arrival, int channel) {
  graph_->forwarding[arrival] = channel;
}

std::vector<Crossing> Fabric::route(int chip, const FabricSend& send) const {
  auto crossings =
      std::visit([&](auto reach) { return graph_->route(chip, send.channel, reach); }, send.reach);
  for (Crossing& crossing : crossings)
    crossing.plane = graph_->by_channel(crossing.from.chip, crossing.from.channel).plane;
  return crossings;
}

const std::map<int, Coord>& Fabric::positions() const { return graph_->positions; }

}  // namespace npe::detail::device
