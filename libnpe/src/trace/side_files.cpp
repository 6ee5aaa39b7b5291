#include "trace/side_files.hpp"

#include <algorithm>
#include <set>

#include "device/config.hpp"
#include "device/soc_descriptor.hpp"
#include "npe/error.hpp"
#include "support/files.hpp"

namespace npe::detail::trace {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kConfigAdvice =
    "describe the chip in a config file (see docs/devices.md) and pass it with --device";

bool is_there(const fs::path& file) {
  std::error_code ignored;
  return fs::exists(file, ignored);
}

// The built-in chip of that architecture and grid, or else one with just the tiles that it lists.
device::Device device_of(const device::SocDescriptor& soc, const fs::path& file) {
  if (device::is_builtin_device(soc.arch)) {
    device::Device device = device::load_device(soc.arch);
    if (Coord{device.width, device.height} == soc.grid) return device;
  }
  return device::load_device(file.string());
}

bool all_are(const device::Device& device, const std::vector<Coord>& tiles,
             std::initializer_list<device::TileKind> kinds) {
  return std::ranges::all_of(tiles, [&](Coord at) {
    return device.contains(at) && std::ranges::count(kinds, device.kind(at)) > 0;
  });
}

std::vector<Coord> ethernet_tiles(const std::optional<Topology>& topology) {
  std::vector<Coord> tiles;
  if (!topology) return tiles;
  for (const auto& [channel, tile] : topology->ethernet_channels) tiles.push_back(tile);
  return tiles;
}

}  // namespace

SystemChooser::SystemChooser(const fs::path& folder, const device::Device* requested,
                             const fs::path& topology_file)
    : clocks_synced_(is_there(folder / "sync_device_info.csv")),
      is_requested_(requested != nullptr) {
  std::optional<device::SocDescriptor> soc;
  try {
    const fs::path file = topology_file.empty() ? folder / "topology.json" : topology_file;
    if (!topology_file.empty() || is_there(file)) topology_ = read_topology(file);
    if (is_there(folder / "soc_descriptor.yaml")) {
      soc = device::read_soc_descriptor(folder / "soc_descriptor.yaml");
    }
  } catch (const InputError& error) {
    warnings_.add("side-file-unreadable", [&] {
      return fmt::format("{}. The file was ignored, so check that the device is right",
                         error.what());
    });
  }

  const std::string type = topology_ ? topology_->cluster_type : "";
  if (requested != nullptr) {
    known_ = assemble(*requested);
  } else if (device::is_builtin_device(type)) {
    known_ = assemble(device::load_device(type));
  } else if (soc) {
    known_ = assemble(device_of(*soc, folder / "soc_descriptor.yaml"));
  } else if (!type.empty() && type != "CUSTOM" && type != "INVALID") {
    throw DeviceError(fmt::format("topology.json: there is no config for the cluster type {}; {}",
                                  type, kConfigAdvice));
  } else {
    for (const char* arch : {"wormhole_b0", "blackhole"}) {
      device::Device device = device::load_device(arch);
      if (all_are(device, ethernet_tiles(topology_), {device::TileKind::ethernet})) {
        candidates_.push_back(assemble(std::move(device)));
      }
    }
  }
}

// The run's own topology outranks the config: real files contradict their type's name.
device::System SystemChooser::assemble(device::Device device) const {
  if (!topology_) return device::make_system(std::move(device));
  for (const auto& [channel, tile] : topology_->ethernet_channels) {
    if (!device.contains(tile)) continue;
    device.ethernet_channels.resize(
        std::max<std::size_t>(device.ethernet_channels.size(), channel + 1), tile);
    device.ethernet_channels[channel] = tile;
  }
  return {std::move(device), topology_->fabric, true};
}

const device::System& SystemChooser::choose(const std::vector<Coord>& issuers,
                                            const std::vector<Coord>& endpoints,
                                            Warnings& warnings) const {
  const auto fits = [&](const device::System& system) {
    return all_are(system.device, issuers, {device::TileKind::worker}) &&
           all_are(system.device, endpoints,
                   {device::TileKind::worker, device::TileKind::dram, device::TileKind::ethernet,
                    device::TileKind::other});
  };
  warnings.merge(warnings_);
  if (known_ && is_requested_ && !fits(*known_)) {
    warnings.add("device-mismatch", [&] {
      return fmt::format(
          "the trace uses tiles that are not workers or DRAM on {0}, so it was recorded on another "
          "chip, and the op gets no verdict and no advice. Give --device the chip that it ran on. "
          "To predict it on {0}, use `npe whatif --to-device {0}`",
          known_->device.name);
    });
  }
  if (known_) return *known_;

  auto choice = std::ranges::find_if(candidates_, fits);
  const bool certain = std::ranges::count_if(candidates_, fits) == 1 || candidates_.size() == 1;
  if (choice == candidates_.end()) {
    choice = std::ranges::find_if(candidates_, [&](const device::System& system) {
      const auto inside = [&](Coord at) { return system.device.contains(at); };
      return std::ranges::all_of(issuers, inside) && std::ranges::all_of(endpoints, inside);
    });
  }
  if (candidates_.empty()) {
    throw DeviceError(fmt::format("topology.json fits no built-in chip; {}", kConfigAdvice));
  }
  // If nothing fits, the largest chip's own checks name the first event that is off its grid.
  const device::System& system = choice == candidates_.end() ? candidates_.back() : *choice;
  if (!certain) {
    warnings.add("device-guessed", [&] {
      return fmt::format(
          "neither topology.json nor the trace's coordinates identify the chip, so {} is assumed; "
          "name the chip with --device",
          system.device.name);
    });
  }
  return system;
}

const device::System& SystemChooser::choose(Trace& trace) const {
  std::vector<Coord> issuers;
  std::set<Coord> endpoints;
  for (const Stream& stream : trace.streams) {
    if (known_ && !is_requested_) break;
    if (!stream.proc.starts_with("ERISC")) issuers.push_back(stream.core);
    for (const Event& event : stream.events) {
      const bool has_endpoint = event.action == Action::read || event.action == Action::write ||
                                event.action == Action::set_read_state ||
                                event.action == Action::set_write_state ||
                                event.action == Action::multicast;
      if (has_endpoint && event.remote.present()) endpoints.insert(event.remote.unpack());
      if (event.corner.present()) endpoints.insert(event.corner.unpack());
    }
  }
  return choose(issuers, {endpoints.begin(), endpoints.end()}, trace.warnings);
}

}  // namespace npe::detail::trace
