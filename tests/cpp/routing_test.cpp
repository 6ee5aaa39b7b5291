#include <fmt/format.h>

#include "catch.hpp"
#include "fixtures.hpp"

namespace npe::detail {
namespace {

// Such as "in(1,1) east(1,1) out(2,1)". A star marks the far side of a dateline.
std::string route_text(const device::Device& device, Noc noc, Coord from, Coord to) {
  std::string text;
  for (const device::Hop& hop :
       device::route(device, noc, device.tile_id(0, from), device.tile_id(0, to))) {
    const Coord at = device.coord(device::tile_of(hop.link));
    text += fmt::format("{}{}({},{}){}", text.empty() ? "" : " ",
                        device::port_name(device::port_of(hop.link)), at.x, at.y,
                        hop.past_dateline ? "*" : "");
  }
  return text;
}

}  // namespace

TEST_CASE("NoC0 goes east then south, and NoC1 north then west, both wrapping") {
  const device::Device wormhole = device::load_device("wormhole_b0");
  CHECK(route_text(wormhole, Noc::noc0, {9, 11}, {1, 0}) ==
        "in(9,11) east(9,11) east(0,11)* south(1,11) out(1,0)");
  CHECK(route_text(wormhole, Noc::noc1, {1, 0}, {9, 10}) ==
        "in(1,0) north(1,0) north(1,11)* west(1,10) west(0,10) out(9,10)");
  CHECK(route_text(device::load_device("blackhole"), Noc::noc0, {16, 2}, {0, 3}) ==
        "in(16,2) east(16,2) south(0,2) out(0,3)");
}

TEST_CASE("a mesh takes the short way") {
  device::Device device = device::load_device("wormhole_b0");
  device.torus = false;
  CHECK(route_text(device, Noc::noc0, {2, 2}, {1, 1}) == "in(2,2) west(2,2) north(1,2) out(1,1)");
}

TEST_CASE("every built-in device loads, with the workers and banks of its card") {
  for (const device::EmbeddedFile& file : device::embedded_devices()) {
    CHECK(device::load_device(std::string(file.name)).name == file.name);
  }
  const auto workers = [](const char* name) {
    const device::Device device = device::load_device(name);
    return device.worker_columns().size() * device.worker_rows().size();
  };
  CHECK(workers("N150") == 72);
  CHECK(workers("N300") == 64);
  CHECK(workers("P150") == 120);
  CHECK(device::load_device("N150").dram_banks().size() == 12);
  CHECK(device::load_device("P150").dram_banks().size() == 8);
  CHECK(device::load_device("p100").dram_banks().size() == 7);
}

}  // namespace npe::detail
