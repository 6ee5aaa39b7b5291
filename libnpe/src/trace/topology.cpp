#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>

#include "support/json_node.hpp"
#include "trace/side_files.hpp"

namespace npe::detail::trace {
namespace {

constexpr int kMaxId = 1023;
constexpr int kMaxMeshSide = 256;

int id_at(const JsonNode& node, std::string_view key) {
  return node.at(key).small_integer(0, kMaxId);
}

int id_in_key(const std::string& key, const JsonNode& value) {
  int id = -1;
  const char* end = key.data() + key.size();
  if (std::from_chars(key.data(), end, id).ptr != end || id < 0 || id > kMaxId) {
    value.fail(fmt::format("the key must be a number from 0 to {}", kMaxId));
  }
  return id;
}

// The first two generations list links and forwarding pairs.
void read_listed_links(const JsonNode& root, device::Fabric& fabric) {
  for (const JsonNode& link : root.items_at("eth_channel_info")) {
    const device::EthernetPort local{id_at(link, "local_device_id"), id_at(link, "eth_channel")};
    fabric.add_link(local,
                    {id_at(link, "remote_device_id"), id_at(link, "paired_remote_eth_channel")});
    const int onward = link.at("forwarding_eth_channel").small_integer(-1, kMaxId);
    if (onward >= 0) fabric.add_forwarding(local, onward);
  }
  for (const JsonNode& link : root.items_at("inter_device_channel_pairs")) {
    fabric.add_link({id_at(link, "local_device_id"), id_at(link, "local_eth_channel")},
                    {id_at(link, "remote_device_id"), id_at(link, "remote_eth_channel")});
  }
  for (const JsonNode& pair : root.items_at("forwarding_channel_pairs")) {
    const int chip = id_at(pair, "device_id");
    const Coord channels = pair.at("channels").coord(kMaxId + 1, kMaxId + 1);
    fabric.add_forwarding({chip, channels.x}, channels.y);
    fabric.add_forwarding({chip, channels.y}, channels.x);
  }
}

std::vector<device::PlanePort> read_plane_ports(const JsonNode& root) {
  constexpr std::string_view kDirections = "NESW";
  std::vector<device::PlanePort> ports;
  for (const JsonNode& chip : root.items_at("routing_planes")) {
    for (const JsonNode& plane : chip.items_at("device_routing_planes")) {
      for (const auto& [name, channel] : plane.at("ethernet_channels").members()) {
        const std::size_t direction =
            name.size() == 1 ? kDirections.find(name) : kDirections.size();
        if (direction >= kDirections.size()) continue;  // Links between meshes are never traced.
        ports.push_back({id_at(chip, "device_id"), id_at(plane, "routing_plane_id"),
                         static_cast<device::Direction>(direction),
                         channel.small_integer(0, kMaxId)});
      }
    }
  }
  return ports;
}

void read_meshes(const JsonNode& root, Topology& topology) {
  const auto nodes = root.find("device_id_to_fabric_node_id");
  if (!nodes) return;
  const auto config = root.find("fabric_config");
  const std::string mode = config ? config->text() : "";
  const bool wraps_both = mode.ends_with("RING") || mode.ends_with("TORUS") ||
                          mode.ends_with("TORUS_XY") || mode.ends_with("NEIGHBOR_EXCHANGE");
  const auto has = [&](std::string_view part) { return mode.find(part) != std::string::npos; };
  const int dimensions = has("2D") ? 2 : 1;
  topology.fabric->set_mode({has("NEIGHBOR") ? 0 : dimensions, has("RING") || has("TORUS")});
  const auto ports = read_plane_ports(root);

  std::set<device::Direction> directions_of_first;
  for (const device::PlanePort& port : ports) {
    if (port.chip == 0) directions_of_first.insert(port.direction);
  }

  for (const JsonNode& mesh : root.items_at("mesh_shapes")) {
    const Coord shape = mesh.at("shape").coord(kMaxMeshSide + 1, kMaxMeshSide + 1);
    device::MeshLayout layout{
        .rows = shape.x,
        .columns = shape.y,
        .chips = std::vector<int>(static_cast<std::size_t>(shape.x) * shape.y, -1),
        .wraps_rows = wraps_both || mode.ends_with("TORUS_X"),
        .wraps_columns = wraps_both || mode.ends_with("TORUS_Y"),
        // tt-metal's test is that chip 0 has just two neighbours.
        .turns_at_corners = topology.cluster_type == "T3K" || directions_of_first.size() == 2};
    for (const auto& [key, node] : nodes->members()) {
      const Coord mesh_and_chip = node.coord(kMaxId + 1, INT32_MAX);
      if (mesh_and_chip.x != id_at(mesh, "mesh_id")) continue;
      if (mesh_and_chip.y >= std::ssize(layout.chips)) node.fail("this chip is outside its mesh");
      layout.chips[mesh_and_chip.y] = id_in_key(key, node);
    }
    topology.fabric->add_mesh(layout, ports);
  }
}

}  // namespace

Topology read_topology(const std::filesystem::path& file) {
  const Json document = read_json(file);
  const JsonNode root(document, file.filename().string());
  Topology topology;
  if (const auto type = root.find("cluster_type")) topology.cluster_type = type->text();
  if (const auto channels = root.find("eth_chan_to_coord")) {
    for (const auto& [key, tile] : channels->members()) {
      topology.ethernet_channels[id_in_key(key, tile)] = tile.coord(INT16_MAX, INT16_MAX);
    }
  }
  read_listed_links(root, *topology.fabric);
  read_meshes(root, topology);
  return topology;
}

}  // namespace npe::detail::trace
