#include "device/routing.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace npe::detail::device {
namespace {

class Walk {
 public:
  Walk(const Device& device, Noc noc, TileId from)
      : device_(device), noc_(noc), chip_(device.chip_index(from)), at_(device.coord(from)) {
    hops_.reserve(device.width + device.height);
    leave_by(Port::in);
  }

  void to_column(int x) { along(&Coord::x, x, device_.width, Port::east, Port::west); }
  void to_row(int y) { along(&Coord::y, y, device_.height, Port::south, Port::north); }

  std::vector<Hop> finish() {
    leave_by(Port::out);
    return std::move(hops_);
  }

 private:
  void leave_by(Port port) {
    hops_.push_back({link_id(device_.tile_id(chip_, at_), noc_, port), past_dateline_});
  }

  void along(int Coord::* axis, int goal, int size, Port upwards, Port downwards) {
    if (at_.*axis == goal) return;
    const NocLayout& layout = device_.nocs[index_of(noc_)];
    const int shortest_step = goal > at_.*axis ? 1 : -1;
    const int step = device_.torus ? layout.step : shortest_step;
    past_dateline_ = false;
    while (at_.*axis != goal) {
      if (device_.torus && at_.*axis == layout.dateline.*axis) past_dateline_ = true;
      leave_by(step > 0 ? upwards : downwards);
      const int next = at_.*axis + step;
      at_.*axis = next == size ? 0 : next;
      if (next < 0) at_.*axis = size - 1;
    }
  }

  const Device& device_;
  Noc noc_;
  std::uint32_t chip_;
  Coord at_;
  bool past_dateline_ = false;
  std::vector<Hop> hops_;
};

}  // namespace

std::string_view port_name(Port port) {
  constexpr std::array<std::string_view, kPortsPerRouter> kNames{"in",    "out",  "east",
                                                                 "south", "west", "north"};
  return kNames[static_cast<std::size_t>(port)];
}

int links_per_noc(const Device& device) {
  const int tiles = device.width * device.height;
  return device.torus ? 2 * tiles : 2 * ((2 * tiles) - device.width - device.height);
}

std::vector<Hop> route(const Device& device, Noc noc, TileId from, TileId to) {
  const Coord goal = device.coord(to);
  Walk walk(device, noc, from);
  if (device.nocs[index_of(noc)].x_first) walk.to_column(goal.x);
  walk.to_row(goal.y);
  walk.to_column(goal.x);
  return walk.finish();
}

std::vector<Branch> multicast_tree(const Device& device, Noc noc, TileId sender, Coord corner,
                                   const std::vector<TileId>& receivers) {
  const int own_column = device.coord(sender).x;
  const bool in_line = std::ranges::any_of(
      receivers, [&](TileId receiver) { return device.coord(receiver).x == own_column; });

  std::vector<Branch> tree;
  std::unordered_map<std::uint64_t, std::uint32_t> branch_after;  // By parent and link.
  for (const TileId receiver : receivers) {
    Walk walk(device, noc, sender);
    walk.to_column(in_line ? own_column : corner.x);
    walk.to_row(device.coord(receiver).y);
    walk.to_column(device.coord(receiver).x);
    std::uint32_t parent = 0;
    int depth = 0;
    for (const Hop& hop : walk.finish()) {
      depth += is_niu(hop.link) ? 0 : 1;
      const auto [branch, is_new] = branch_after.try_emplace(
          (std::uint64_t{parent} << 32U) | hop.link, static_cast<std::uint32_t>(tree.size()));
      if (is_new) tree.push_back({hop.link, parent, depth, hop.past_dateline});
      parent = branch->second;
    }
  }
  return tree;
}

}  // namespace npe::detail::device
