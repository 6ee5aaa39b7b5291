#pragma once

#include <memory>

#include "device/device.hpp"
#include "device/fabric.hpp"

namespace npe::detail::device {

/// A kind of chip, and the links between the chips.
struct System {
  Device device;
  std::shared_ptr<const Fabric> fabric;  ///< Never null.
  bool is_cabled_as_traced = false;      ///< The links are the run's own, not a config's.
};

/// A config's chips are numbered row by row, and their Ethernet channels dealt out in order.
std::vector<PlanePort> mesh_ports(const ChipMesh& mesh);

/// The system that a config describes. A ring `mode` on chips that do not wrap runs round their
/// edge.
System make_system(Device device, std::optional<FabricMode> mode = std::nullopt);

}  // namespace npe::detail::device
