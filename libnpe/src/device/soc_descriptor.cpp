#include "device/soc_descriptor.hpp"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "device/config.hpp"
#include "npe/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace npe::detail::device {
namespace {

template <class Read>
auto read_yaml(const std::filesystem::path& file, const Read& read) {
  try {
    std::ifstream stream = open_input(file);
    return read(YAML::Load(stream));
  } catch (const YAML::Exception& error) {
    throw InputError(fmt::format("{}: {}", file.filename().string(), error.what()));
  }
}

YAML::Node required(const YAML::Node& parent, const char* key) {
  if (!parent.IsMap() || !parent[key])
    throw YAML::Exception(parent.Mark(), fmt::format("'{}' is missing", key));
  return parent[key];
}

SocDescriptor heading_of(const YAML::Node& root) {
  const YAML::Node grid = required(root, "grid");
  const Coord size{required(grid, "x_size").as<int>(), required(grid, "y_size").as<int>()};
  if (std::min(size.x, size.y) < 1 || std::max(size.x, size.y) > kMaxGridSide) {
    throw YAML::Exception(grid.Mark(),
                          fmt::format("a grid has 1 to {} rows and columns", kMaxGridSide));
  }
  return {required(root, "arch_name").as<std::string>(), size};
}

// Puts the letter on each tile of the list, such as "1-2", and returns them as a config has them.
Json mark_tiles(const YAML::Node& list, char letter, std::vector<std::string>& plan) {
  Json tiles = Json::array();
  if (!list || list.IsNull()) return tiles;
  if (!list.IsSequence()) throw YAML::Exception(list.Mark(), "expected a list of tiles");
  for (const YAML::Node& tile : list) {
    std::istringstream text(tile.as<std::string>());
    std::size_t x = SIZE_MAX;
    std::size_t y = SIZE_MAX;
    char dash = 0;
    if (!(text >> x >> dash >> y) || dash != '-' || y >= plan.size() || x >= plan[y].size())
      throw YAML::Exception(tile.Mark(), "expected a tile of the grid, written as 1-2");
    if (std::exchange(plan[y][x], letter) != '.')
      throw YAML::Exception(tile.Mark(), "this tile is already listed");
    tiles.push_back(Json::array({x, y}));
  }
  return tiles;
}

Json config_of(const YAML::Node& root) {
  const SocDescriptor soc = heading_of(root);
  std::vector<std::string> plan(soc.grid.y, std::string(soc.grid.x, '.'));
  if (mark_tiles(root["functional_workers"], 'T', plan).empty()) {
    throw DeviceError(
        fmt::format("there is no config for {} with a {}x{} grid, and its SoC descriptor lists no "
                    "functional_workers; describe it in a config file, and pass that with --device",
                    soc.arch, soc.grid.x, soc.grid.y));
  }
  for (const char* other : {"arc", "pcie"}) mark_tiles(root[other], 'O', plan);
  const Json ethernet = mark_tiles(root["eth"], 'E', plan);
  Json channels = Json::array();
  for (const YAML::Node& tiles : root["dram"])
    channels.push_back({{"tiles", mark_tiles(tiles, 'D', plan)}});
  const char* model = equal_ignoring_case(soc.arch, "wormhole_b0") ? "wormhole_b0" : "blackhole";
  return {{"format", "npe-device"},
          {"version", 1},
          {"name", soc.arch},
          {"arch", soc.arch},
          {"extends", model},
          {"notes", "From a SoC descriptor."},
          {"assumptions", fmt::format("its NoCs are taken to be two tori, and its clock, links, "
                                      "L1 and each DRAM channel to be as on {}",
                                      model)},
          {"floor_plan", plan},
          {"dram_channels", channels},
          {"ethernet_channels", ethernet}};
}

}  // namespace

SocDescriptor read_soc_descriptor(const std::filesystem::path& file) {
  return read_yaml(file, heading_of);
}

Json config_of_soc_descriptor(const std::filesystem::path& file) {
  return read_yaml(file, config_of);
}

}  // namespace npe::detail::device
