#include "device/system.hpp"

#include <numeric>
#include <utility>

namespace npe::detail::device {

std::vector<PlanePort> mesh_ports(const ChipMesh& mesh) {
  std::vector<PlanePort> ports;
  for (int chip = 0; chip < mesh.rows * mesh.columns; ++chip) {
    int channel = 0;
    // Where only two chips face each other, one channel serves either direction.
    const auto add_axis = [&](int plane, int place, int chips_in_line, Direction onward,
                              Direction back) {
      const int used = ChipMesh::channels_per_link(chips_in_line);
      const bool wraps = mesh.wraps && chips_in_line > 2;
      if (wraps || place + 1 < chips_in_line) ports.push_back({chip, plane, onward, channel});
      if (wraps || place > 0) ports.push_back({chip, plane, back, channel + used - 1});
      channel += used;
    };
    for (int plane = 0; plane < mesh.links; ++plane) {
      add_axis(plane, chip % mesh.columns, mesh.columns, Direction::east, Direction::west);
      add_axis(plane, chip / mesh.columns, mesh.rows, Direction::south, Direction::north);
    }
  }
  return ports;
}

System make_system(Device device, std::optional<FabricMode> mode) {
  const ChipMesh& mesh = device.mesh;
  MeshLayout layout{mesh.rows, mesh.columns, std::vector<int>(device.chip_count()),
                    mesh.wraps && mesh.columns > 2, mesh.wraps && mesh.rows > 2};
  layout.turns_at_corners = mode && mode->is_ring && !mesh.wraps;
  std::iota(layout.chips.begin(), layout.chips.end(), 0);
  auto fabric = std::make_shared<Fabric>();
  fabric->add_mesh(layout, mesh_ports(mesh));
  fabric->set_mode(mode.value_or(FabricMode{mesh.routing_dimensions, mesh.wraps}));
  return {std::move(device), std::move(fabric)};
}

}  // namespace npe::detail::device
