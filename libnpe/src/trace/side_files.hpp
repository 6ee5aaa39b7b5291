#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "device/system.hpp"
#include "trace/trace.hpp"

namespace npe::detail::trace {

/// What a topology.json of any generation says.
struct Topology {
  std::string cluster_type;
  std::map<int, Coord> ethernet_channels;
  std::shared_ptr<device::Fabric> fabric = std::make_shared<device::Fabric>();
};

Topology read_topology(const std::filesystem::path& file);

/// Chooses the system for each op of a run: the one asked for, else the one that the side files
/// name, else the one that the op's coordinates fit. Safe to share between threads.
class SystemChooser {
 public:
  /// `requested` may be null. An empty `topology_file` means the folder's own.
  SystemChooser(const std::filesystem::path& folder, const device::Device* requested,
                const std::filesystem::path& topology_file = {});

  bool clocks_synced() const { return clocks_synced_; }
  /// Empty if only coordinates can tell.
  const std::optional<device::System>& known() const { return known_; }

  /// `issuers` run kernels and `endpoints` hold memory.
  const device::System& choose(const std::vector<Coord>& issuers,
                               const std::vector<Coord>& endpoints, Warnings& warnings) const;
  const device::System& choose(Trace& trace) const;

 private:
  device::System assemble(device::Device device) const;

  std::optional<Topology> topology_;
  std::optional<device::System> known_;
  std::vector<device::System> candidates_;
  Warnings warnings_;
  bool clocks_synced_ = false;
  bool is_requested_ = false;
};

}  // namespace npe::detail::trace
