#include "device/config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "device/soc_descriptor.hpp"
#include "npe/error.hpp"
#include "support/json_node.hpp"
#include "support/text.hpp"

namespace npe::detail::device {
namespace fs = std::filesystem;
namespace {

constexpr int kFormatVersion = 1;
constexpr int kMaxMeshSide = 32;
constexpr int kMaxExtendsDepth = 16;

const EmbeddedFile* find_builtin(std::string_view name) {
  const auto files = embedded_devices();
  const auto found = std::ranges::find_if(
      files, [&](const EmbeddedFile& file) { return equal_ignoring_case(file.name, name); });
  return found == files.end() ? nullptr : &*found;
}

// A firmware's costs go over what a config inherits, and under the constants that it gives itself.
void add_firmware(const JsonNode& choice, Json& config) {
  std::vector<std::string_view> names;
  for (const EmbeddedFile& file : embedded_firmwares()) names.push_back(file.name);
  const EmbeddedFile& file = embedded_firmwares()[choice.choice(names)];
  const Json costs = parse_json(file.text, std::string(file.name)).at("constants");
  Json& constants = config["constants"];
  if (!constants.is_null() && !constants.is_object()) return;  // Refused later, with its place.
  const std::size_t own_count = constants.size();
  for (const auto& [name, cost] : costs.items()) constants.emplace(name, Json(cost));
  if (constants.size() == own_count)
    choice.fail("has no effect, since 'constants' gives all of its costs; remove those");
  config.erase("fabric_firmware");
}

// A torus needs twice the channels of a mesh, so their numbers hold only for their own topology.
void drop_channels_unless_alike(Json& inherited, const Json& config) {
  const auto topology = JsonNode(config, "").find("topology");
  if (!topology || !topology->is_text() || !inherited["constants"].is_object()) return;
  const Json before = inherited.value("topology", Json());
  if (before.is_string() && equal_ignoring_case(before.get<std::string>(), topology->text()))
    return;
  for (const char* name : {"request_channels", "response_channels"})
    inherited["constants"].erase(name);
}

// Brings a stored config up to date: it loses its retired constants, whose names go to `retired`,
// and unless it extends another, its architecture fills in the optional ones that it lacks.
void upgrade(Json& config, std::set<std::string_view>& retired) {
  if (!config.contains("constants") || !config["constants"].is_object()) return;
  for (const RetiredConstant& constant : kRetiredConstants) {
    if (config["constants"].erase(constant.name) > 0) retired.insert(constant.name);
  }
  const Json arch = config.value("arch", Json());
  const EmbeddedFile* chip = arch.is_string() ? find_builtin(arch.get<std::string>()) : nullptr;
  if (chip == nullptr || JsonNode(config, "").find("extends")) return;
  Json defaults = parse_json(chip->text, std::string(chip->name));
  if (const auto firmware = JsonNode(defaults, "").find("fabric_firmware"))
    add_firmware(*firmware, defaults);
  drop_channels_unless_alike(defaults, config);
  for (const auto& [name, value] : defaults["constants"].items()) {
    if (constant_spec(name).has_default) config["constants"].emplace(name, Json(value));
  }
}

// The config with everything that it inherits through `extends` filled in.
Json resolve(const std::string& name, const fs::path& folder, int depth,
             std::set<std::string_view>& retired) {
  const EmbeddedFile* builtin = find_builtin(name);
  const fs::path file = folder / name;
  std::error_code ignored;
  if (builtin == nullptr && !fs::exists(file, ignored)) {
    std::vector<std::string_view> names;
    for (const EmbeddedFile& known : embedded_devices()) names.push_back(known.name);
    throw DeviceError(fmt::format("'{}' is neither a built-in device nor a config file; {}", name,
                                  suggestion(name, names)));
  }
  const bool is_descriptor = file.extension() == ".yaml" || file.extension() == ".yml";
  const auto read_file = is_descriptor ? config_of_soc_descriptor : read_json;
  Json config = builtin != nullptr ? parse_json(builtin->text, name) : read_file(file);
  const JsonNode root(config, name);
  root.allow_only({"format", "version", "name", "extends", "notes", "arch", "mesh", "topology",
                   "floor_plan", "nocs", "dram_channels", "ethernet_channels", "harvested_rows",
                   "harvested_columns", "harvested_dram_channels", "fabric_firmware", "constants",
                   "assumptions"});
  root.expect_format("npe-device", kFormatVersion);
  if (!root.find("name")) config["name"] = file.stem().string();

  if (const auto firmware = root.find("fabric_firmware")) add_firmware(*firmware, config);

  if (builtin == nullptr) upgrade(config, retired);

  const auto parent = root.find("extends");
  if (!parent) return config;
  if (depth == kMaxExtendsDepth) parent->fail("the configs extend each other in a circle");
  Json merged = resolve(parent->text(), file.parent_path(), depth + 1, retired);
  drop_channels_unless_alike(merged, config);
  merged.merge_patch(config);
  return merged;
}

void read_floor_plan(const JsonNode& plan, Device& device) {
  constexpr std::string_view kLetters = ".TDEO";  // In the order of TileKind.
  const auto rows = plan.items();
  device.height = static_cast<int>(rows.size());
  device.width = rows.empty() ? 0 : static_cast<int>(rows[0].text().size());
  if (device.width == 0 || std::max(device.width, device.height) > kMaxGridSide) {
    plan.fail(fmt::format("a grid has 1 to {} rows and columns", kMaxGridSide));
  }
  for (const JsonNode& row : rows) {
    const std::string letters = row.text();
    if (std::ssize(letters) != device.width) {
      row.fail(fmt::format("has {} tiles, but the first row has {}", letters.size(), device.width));
    }
    for (const char letter : letters) {
      const std::size_t kind = kLetters.find(letter);
      if (kind == std::string_view::npos) {
        row.fail("use T (worker), D (DRAM), E (Ethernet), O (other) or . (router only)");
      }
      device.tiles.push_back(static_cast<TileKind>(kind));
    }
  }
}

Coord read_tile(const JsonNode& node, const Device& device, TileKind kind, char letter) {
  const Coord at = node.coord(device.width, device.height);
  if (device.kind(at) != kind) {
    node.fail(fmt::format("({},{}) is not marked {} in the floor plan", at.x, at.y, letter));
  }
  return at;
}

void read_nocs(const JsonNode& list, Device& device) {
  const auto nocs = list.items();
  if (nocs.empty() || nocs.size() > kMostNocs) list.fail("expected one to four NoCs");
  device.noc_count = nocs.size();
  for (std::size_t i = 0; i < nocs.size(); ++i) {
    nocs[i].allow_only({"order", "direction", "dateline"});
    NocLayout& layout = device.nocs[i];
    layout.x_first = nocs[i].at("order").choice({"xy", "yx"}) == 0;
    if (!device.torus) continue;
    layout.step = nocs[i].at("direction").choice({"+", "-"}) == 0 ? 1 : -1;
    // The origin of the NoC's own coordinates.
    layout.dateline = layout.step > 0 ? Coord{} : Coord{device.width - 1, device.height - 1};
    if (const auto dateline = nocs[i].find("dateline")) {
      layout.dateline = dateline->coord(device.width, device.height);
    }
  }
}

void read_dram_channel(const JsonNode& node, Device& device) {
  node.allow_only({"controller", "tiles", "bank_tiles"});
  const auto index = static_cast<int>(device.dram_channels.size());
  DramChannel& channel = device.dram_channels.emplace_back();
  const auto controller = node.find("controller");
  channel.controller = controller ? controller->small_integer(0, INT16_MAX) : index;
  for (const JsonNode& tile : node.at("tiles").items()) {
    const Coord at = read_tile(tile, device, TileKind::dram, 'D');
    if (device.dram_channel_at(at) >= 0) tile.fail("this tile is already listed");
    channel.tiles.push_back(at);
  }
  if (channel.tiles.empty()) node.fail("a channel needs at least one tile");
  channel.bank_tiles.fill(channel.tiles.front());
  if (const auto list = node.find("bank_tiles")) {
    const auto tiles = list->items();
    if (tiles.empty() || tiles.size() > kMostNocs) list->fail("expected one tile for each NoC");
    for (std::size_t noc = 0; noc < kMostNocs; ++noc) {
      const JsonNode& tile = tiles[noc % tiles.size()];
      channel.bank_tiles[noc] = read_tile(tile, device, TileKind::dram, 'D');
      if (device.dram_channel_at(channel.bank_tiles[noc]) != index) {
        tile.fail("not one of this channel's tiles");
      }
    }
  }
}

void read_mesh(const JsonNode& node, Device& device) {
  node.allow_only({"rows", "columns", "links", "wraps", "routing"});
  device.mesh.rows = node.at("rows").small_integer(1, kMaxMeshSide);
  device.mesh.columns = node.at("columns").small_integer(1, kMaxMeshSide);
  const int neighbours = ChipMesh::channels_per_link(device.mesh.rows) +
                         ChipMesh::channels_per_link(device.mesh.columns);
  const auto channels = static_cast<int>(device.ethernet_channels.size());
  device.mesh.links = node.at("links").small_integer(0, channels / std::max(1, neighbours));
  if (const auto wraps = node.find("wraps")) device.mesh.wraps = wraps->flag();
  if (const auto routing = node.find("routing"))
    device.mesh.routing_dimensions = 1 + static_cast<int>(routing->choice({"1D", "2D"}));
}

std::vector<int> read_indices(const JsonNode& root, std::string_view key, std::ptrdiff_t count) {
  std::set<int> indices;
  for (const JsonNode& item : root.items_at(key)) {
    indices.insert(item.small_integer(0, static_cast<int>(count) - 1));
  }
  return {indices.begin(), indices.end()};
}

void read_constants(const JsonNode& table, Device& device) {
  std::vector<std::string_view> names;
  for (const ConstantSpec& spec : constant_specs()) names.push_back(spec.name);
  table.allow_only(names);

  Constants& constants = device.constants;
  constants.request_channels = 4 * device.dateline_sides();  // As Wormhole's.
  constants.response_channels = 2 * device.dateline_sides();
  for (const ConstantSpec& spec : constant_specs()) {
    if (spec.has_default && !table.find(spec.name)) continue;
    JsonNode value = table.at(spec.name);
    if (value.is_object()) {
      value.allow_only({"value", "unit", "source"});
      if (const auto unit = value.find("unit")) unit->choice({spec.unit});
      value = value.at("value");
    }
    constants.*spec.member = spec.read(value);
  }
}

Device read_device(const JsonNode& root) {
  Device device;
  device.name = root.at("name").text();
  const auto arch = root.find("arch");
  device.arch = arch ? arch->text() : device.name;
  device.torus = root.at("topology").choice({"torus", "mesh"}) == 0;
  read_floor_plan(root.at("floor_plan"), device);
  read_nocs(root.at("nocs"), device);
  for (const JsonNode& node : root.items_at("dram_channels")) read_dram_channel(node, device);
  for (TileId tile = 0; tile < device.tile_count(); ++tile) {
    const Coord at = device.coord(tile);
    if (device.kind(at) == TileKind::dram && device.dram_channel_at(at) < 0) {
      root.fail(fmt::format("the DRAM tile ({},{}) is in none of dram_channels", at.x, at.y));
    }
  }
  for (const JsonNode& node : root.items_at("ethernet_channels")) {
    device.ethernet_channels.push_back(read_tile(node, device, TileKind::ethernet, 'E'));
  }
  if (const auto mesh = root.find("mesh")) read_mesh(*mesh, device);
  device.harvested_rows = read_indices(root, "harvested_rows", device.height);
  device.harvested_columns = read_indices(root, "harvested_columns", device.width);
  device.harvested_dram_channels =
      read_indices(root, "harvested_dram_channels", std::ssize(device.dram_channels));
  read_constants(root.at("constants"), device);
  check_deadlock_freedom(device);
  if (const auto assumptions = root.find("assumptions")) device.assumptions = assumptions->text();
  return device;
}

}  // namespace

bool is_builtin_device(std::string_view name) { return find_builtin(name) != nullptr; }

Device load_device(const std::string& name_or_file, std::string* config_text) {
  try {
    std::set<std::string_view> retired;
    Json config = resolve(name_or_file, {}, 0, retired);
    Device device = read_device(JsonNode(config, name_or_file));
    device.retired_constants = std::move(retired);
    config.erase("extends");
    if (config_text) *config_text = config.dump(-1, ' ', true, Json::error_handler_t::replace);
    return device;
  } catch (const InputError& error) {
    throw DeviceError(error.what());
  }
}

}  // namespace npe::detail::device
