#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "patterns/bench_writer.hpp"

// tt-metal's tests of the fabric. A *flow* is one packet header, sent again and again.

namespace npe::detail::patterns {

using device::Direction;

namespace {

constexpr std::array kDirections{Direction::north, Direction::east, Direction::south,
                                 Direction::west};

struct TestFlow {
  Direction direction = Direction::north;
  decltype(device::FabricSend::reach) reach;
};

bool is_horizontal(Direction direction) {
  return direction == Direction::east || direction == Direction::west;
}

bool is_named(const PatternSpec& spec, std::string_view part) {
  return spec.pattern.find(part) != std::string::npos;
}

// A chip of the mesh, and the flows that each test starts there.
class Source {
 public:
  Source(const device::ChipMesh& mesh, int chip)
      : mesh_(mesh), chip_(chip), column_(chip % mesh.columns), row_(chip / mesh.columns) {}

  std::vector<TestFlow> flows(const PatternSpec& spec, int link) const {
    if (is_named(spec, "one-sender") && chip_ != 0) return {};
    if (is_named(spec, "-unicast") && !is_named(spec, "-ring-"))
      return unicasts(is_named(spec, "mesh"), link);
    std::vector<TestFlow> flows;
    for (const Direction direction : kDirections) {
      const auto flow =
          is_named(spec, "-ring-") ? round_ring(spec, direction) : along(spec, direction);
      if (flow) flows.push_back(*flow);
    }
    return flows;
  }

 private:
  int to_edge(Direction direction) const {
    const std::array hops{row_, mesh_.columns - 1 - column_, mesh_.rows - 1 - row_, column_};
    return hops[static_cast<std::size_t>(direction)];
  }

  std::optional<TestFlow> along(const PatternSpec& spec, Direction direction) const {
    const int hops = to_edge(direction);
    const int length = is_horizontal(direction) ? mesh_.columns : mesh_.rows;
    if (hops == 0) return std::nullopt;
    if (is_named(spec, "neighbour")) return TestFlow{direction, device::LineReach{1, 1}};
    if (is_named(spec, "one-way") && 2 * hops < length - 1) return std::nullopt;
    if (!is_named(spec, "mesh")) return TestFlow{direction, device::LineReach{1, hops}};
    return TestFlow{direction,
                    device::GridReach{is_horizontal(direction) ? 0 : hops, to_edge(Direction::east),
                                      to_edge(Direction::west), true}};
  }

  // Chips that do not wrap form one ring, round their edge.
  std::optional<TestFlow> round_ring(const PatternSpec& spec, Direction direction) const {
    int length = is_horizontal(direction) ? mesh_.columns : mesh_.rows;
    bool is_forward = direction == Direction::north || direction == Direction::east;
    if (mesh_.wraps ? length == 1 : to_edge(direction) == 0) return std::nullopt;
    if (!mesh_.wraps) {
      length = mesh_.rows * mesh_.columns;
      if (!is_horizontal(direction)) {
        is_forward = to_edge(Direction::east) == 0;
        if (!is_forward && column_ > 0) return std::nullopt;
      }
    }
    if (is_named(spec, "unicast")) return TestFlow{direction, device::LineReach{length - 1, 1}};
    const int longer_way = is_forward == (chip_ % 2 == 1) ? 1 : 0;
    const int hops = is_named(spec, "half") ? (length - 1 + longer_way) / 2 : length - 1;
    return hops > 0 ? std::optional(TestFlow{direction, device::LineReach{1, hops}}) : std::nullopt;
  }

  std::vector<TestFlow> unicasts(bool to_all, int link) const {
    std::vector<TestFlow> flows;
    for (int chip = 1; chip < mesh_.rows * mesh_.columns; ++chip) {
      const bool is_in_row = chip < mesh_.columns;
      if (to_all || is_in_row || chip % mesh_.columns == 0)
        flows.push_back(
            {is_in_row ? Direction::east : Direction::south, device::ChipReach{chip, link}});
    }
    return flows;
  }

  const device::ChipMesh& mesh_;
  int chip_;
  int column_;
  int row_;
};

int sender_of(const PatternSpec& spec, const device::ChipMesh& mesh, Direction direction) {
  const bool by_dimension = is_named(spec, "one-way") || mesh.wraps;
  const Senders senders = spec.senders.value_or(by_dimension ? Senders::dimension : Senders::chip);
  if (senders == Senders::dimension) return is_horizontal(direction) ? 0 : 1;
  return senders == Senders::direction ? static_cast<int>(direction) : 0;
}

std::vector<device::FabricTarget> targets_of(const PatternSpec& spec, Coord tile) {
  if (spec.delivery != Delivery::scatter || spec.bytes < 2) return {{tile}};
  return {{tile, spec.bytes / 2}, {tile, spec.bytes - (spec.bytes / 2)}};
}

// The timers leave out the time that each side takes to issue its packet.
Benchmark build_echo(BenchWriter& bench) {
  const PatternSpec& spec = bench.spec;
  constexpr Core kCore{0, 0};
  device::FabricSend send{0, {}, {}, targets_of(spec, bench.assembler.physical(kCore, Noc::noc0))};
  send.increment =
      spec.delivery == Delivery::fused ? device::Increment::unflushed : device::Increment::none;
  send.ends_at_first_word = spec.delivery != Delivery::fused;
  TransferOptions options{.noc = Noc::noc0, .issue_cycles = 0};
  options.signal = "echo";
  for (const int chip : {0, 1}) {
    Kernel kernel = bench.assembler.kernel(kCore, "BRISC", chip);
    send.reach = device::ChipReach{1 - chip};
    if (chip == 1) kernel.wait(options.signal);
    bench.assembler.send_packet(kernel, send, spec.bytes, options);
    if (chip == 0) kernel.wait(options.signal);
  }
  Benchmark benchmark = bench.finish(true);
  benchmark.fabric_bytes = spec.bytes;
  benchmark.trips = 2;
  return benchmark;
}

// The packets that each sender core of a chip sends in turn, by the core's number.
std::map<int, std::vector<device::FabricSend>> sends_of(
    const BenchWriter& bench, int chip, const std::vector<device::PlanePort>& ports) {
  const PatternSpec& spec = bench.spec;
  const device::ChipMesh& mesh = bench.assembler.system().device.mesh;
  const Core grid = bench.assembler.grid();
  std::map<int, std::vector<device::FabricSend>> sends;
  for (int link = 0; link < spec.links; ++link) {
    for (const TestFlow& flow : Source(mesh, chip).flows(spec, link)) {
      const auto port = std::ranges::find_if(ports, [&](const device::PlanePort& one) {
        return std::tie(one.chip, one.plane, one.direction) == std::tie(chip, link, flow.direction);
      });
      if (port == ports.end()) continue;
      // Which cores receive is not recorded. Each link and direction gets a row of its own.
      const int place = (static_cast<int>(flow.direction) * spec.links) + link;
      const Core receiver{(grid.column / 2) - (place / grid.row % 2), place % grid.row};
      device::FabricSend send{port->channel,
                              flow.reach,
                              {},
                              targets_of(spec, bench.assembler.physical(receiver, Noc::noc0))};
      send.increment =
          spec.delivery == Delivery::fused ? device::Increment::flushed : device::Increment::none;
      send.writes_only_header = true;
      sends[(sender_of(spec, mesh, flow.direction) * spec.links) + link].push_back(send);
    }
  }
  return sends;
}

ChipShape usual_shape(const PatternSpec& spec) {
  if (is_named(spec, "-ring-")) return ChipShape::ring;
  return is_named(spec, "mesh") ? ChipShape::mesh : ChipShape::line;
}

}  // namespace

device::System fabric_test_system(device::Device device, const PatternSpec& spec) {
  const ChipShape shape = spec.shape.value_or(usual_shape(spec));
  const bool is_allowed = shape == usual_shape(spec) ||
                          (is_named(spec, "latency") && shape != ChipShape::two_way_ring) ||
                          shape == (is_named(spec, "mesh") ? ChipShape::torus : ChipShape::line) ||
                          (shape == ChipShape::neighbours && is_named(spec, "neighbour"));
  if (!is_allowed || (is_named(spec, "-ring-") && shape != ChipShape::ring))
    throw InputError(
        fmt::format("{} does not run in that shape; see docs/benchmarks.md", spec.pattern));
  device::ChipMesh mesh = mesh_for(device, spec);
  mesh.wraps = shape == ChipShape::ring && std::min(mesh.rows, mesh.columns) != 2;
  if (shape == ChipShape::ring && mesh.rows > mesh.columns && !mesh.wraps)
    std::swap(mesh.rows, mesh.columns);
  check_links(device, mesh);
  device.mesh = mesh;

  if (spec.slot_bytes > 0 && spec.slot_bytes < spec.bytes)
    throw InputError(
        fmt::format("a packet of {} bytes does not fit a slot of {}", spec.bytes, spec.slot_bytes));
  double& slot_bytes = device.constants.fabric_packet_bytes;
  slot_bytes = spec.slot_bytes > 0 ? static_cast<double>(spec.slot_bytes)
                                   : std::max(slot_bytes, static_cast<double>(spec.bytes));
  device::FabricMode mode{shape == ChipShape::neighbours ? 0 : 1,
                          shape == ChipShape::ring || shape == ChipShape::torus};
  if (shape == ChipShape::mesh || shape == ChipShape::torus) mode.dimensions = 2;
  if ((1 + std::max(1, 2 * mode.dimensions)) * slot_bytes > device.constants.fabric_buffer_bytes)
    throw InputError(
        fmt::format("a router of {} has no room for slots of {} bytes", device.name, slot_bytes));
  return device::make_system(std::move(device), mode);
}

Benchmark build_fabric_test(BenchWriter& bench) {
  const PatternSpec& spec = bench.spec;
  if (is_named(spec, "latency")) return build_echo(bench);
  program::Assembler& assembler = bench.assembler;
  const device::Device& device = assembler.system().device;
  const std::vector<device::PlanePort> ports = device::mesh_ports(device.mesh);
  std::map<device::EthernetPort, int> flows_over;
  int most_flows = 0;
  for (int chip = 0; chip < device.chip_count(); ++chip) {
    for (const auto& sender : sends_of(bench, chip, ports)) {
      const int columns = assembler.grid().column;
      Kernel kernel =
          assembler.kernel({sender.first % columns, sender.first / columns}, "BRISC", chip);
      kernel.loop(spec.count, [&] {
        for (const device::FabricSend& send : sender.second)
          assembler.send_packet(kernel, send, spec.bytes, {.noc = Noc::noc0});
      });
      for (const device::FabricSend& send : sender.second) {
        for (const device::Crossing& crossing : assembler.system().fabric->route(chip, send))
          most_flows = std::max(most_flows, ++flows_over[crossing.from]);
      }
    }
  }
  Benchmark benchmark = bench.finish(true);
  benchmark.link_flows = most_flows;
  benchmark.fabric_bytes = most_flows * spec.count * spec.bytes;
  return benchmark;
}

}  // namespace npe::detail::patterns
