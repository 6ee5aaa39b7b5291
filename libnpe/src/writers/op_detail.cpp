#include "writers/op_detail.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "run/load_grid.hpp"
#include "writers/op_pipeline.hpp"

namespace npe::detail::writers {
namespace {

constexpr int kLoadWindows = 48;  // A mask of them must fit into JavaScript's 53 bits.
constexpr std::size_t kMostFlows = 4000;

template <class Items>
std::string list(const Items& items) {
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string tile_json(const run::Run& run, device::TileId tile) {
  const Coord at = run.device().coord(tile);
  return list(std::array{run.chip_of(tile), at.x, at.y});
}

std::string links_json(const run::Run& run, const run::LoadGrid& load) {
  std::vector<std::string> links;
  std::vector<double> busy(load.windows());
  for (device::LinkId link = 0; link < run.outcome.links.size(); ++link) {
    if (run.outcome.links[link].flits == 0) continue;
    for (std::size_t window = 0; window < busy.size(); ++window)
      busy[window] = load.link_pct(window, link);
    // Two digits keep the list short, and a light load is still not zero.
    links.push_back(fmt::format(R"({{"id":{},"name":"{}","load":[{:.2g}]}})", link,
                                run.link_name(link), fmt::join(busy, ",")));
  }
  return list(links);
}

struct FlowTotals {
  const engine::TransferRecord* example = nullptr;
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  Cycle delay_cycles = 0;
  Cycle start = INT64_MAX;
  Cycle end = 0;
  std::uint64_t windows = 0;  // A bit for each in which its data is under way.
};

std::vector<FlowTotals> flow_totals(const run::Run& run, const run::LoadGrid& load) {
  std::vector<FlowTotals> flows(run.outcome.flow_links.size());
  for (const engine::TransferRecord& record : run.outcome.transfers) {
    FlowTotals& flow = flows[record.flow];
    const std::size_t first = load.window_at(record.data_start);
    const std::size_t last = load.window_at(std::max(record.data_start, record.data_end - 1));
    flow = {&record,
            flow.count + 1,
            flow.bytes + record.bytes,
            flow.delay_cycles + record.delay_cycles,
            std::min(flow.start, record.data_start),
            std::max(flow.end, record.data_end),
            flow.windows | ((std::uint64_t{2} << last) - (std::uint64_t{1} << first))};
  }
  std::erase_if(flows, [](const FlowTotals& flow) { return flow.count == 0; });
  std::ranges::stable_sort(flows, std::greater(), &FlowTotals::bytes);
  return flows;
}

std::string flows_json(const run::Run& run, const std::vector<FlowTotals>& flows) {
  std::vector<std::string> rows;
  for (const FlowTotals& flow : std::span(flows).first(std::min(flows.size(), kMostFlows))) {
    const auto& links = run.outcome.flow_links[flow.example->flow];
    rows.push_back(fmt::format(
        R"({{"kind":{},"processor":{},"from":{},"to":{},"count":{},"bytes":{},"delay":{},"start":{},"end":{},"windows":{},"links":{}}})",
        static_cast<int>(run.transfer_of(*flow.example).kind), flow.example->step.processor,
        tile_json(run, device::tile_of(links.front())),
        tile_json(run, device::tile_of(links.back())), flow.count, flow.bytes,
        flow.delay_cycles / flow.count, flow.start, flow.end, flow.windows, list(links)));
  }
  return list(rows);
}

// Bytes that enter and leave each NoC, by the kind of memory.
std::string traffic_json(const run::Run& run, const std::vector<FlowTotals>& flows) {
  constexpr std::array<std::string_view, 5> kMemories{"l1", "l1", "dram", "ethernet", "l1"};
  std::map<std::string, std::int64_t> bytes;
  for (const FlowTotals& flow : flows) {
    for (const device::LinkId link : run.outcome.flow_links[flow.example->flow]) {
      if (!device::is_niu(link)) continue;
      const device::TileKind kind = run.device().kind(run.device().coord(device::tile_of(link)));
      bytes[fmt::format("{} {} {}", kMemories[static_cast<std::size_t>(kind)],
                        device::port_name(device::port_of(link)),
                        device::index_of(device::noc_of(link)))] += flow.bytes;
    }
  }
  std::vector<std::string> members;
  members.reserve(bytes.size());
  for (const auto& [key, count] : bytes) members.push_back(fmt::format(R"("{}":{})", key, count));
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

std::string device_json(const run::Run& run) {
  const device::Device& device = run.device();
  const device::Constants& constants = device.constants;
  std::string tiles;
  for (const device::TileKind kind : device.tiles) tiles += ".TDEO"[static_cast<std::size_t>(kind)];
  std::vector<std::string> positions;
  for (const auto& [chip, at] : run.program.system.fabric->positions())
    positions.push_back(list(std::array{chip, at.x, at.y}));
  const bool is_profiled =
      std::ranges::any_of(run.program.processors, [](const program::Processor& one) {
        return std::ranges::any_of(one.steps, [](const program::Step& step) {
          return step.profiled && step.is<program::Transfer>();
        });
      });
  // On a torus a read goes once round a row and once round a column.
  const double trip_cycles =
      (4 * constants.niu_cycles) + ((device.width + device.height) * constants.hop_cycles);
  return fmt::format(
      R"({{"tiles":"{}","chip_positions":{},"port_rate":{},"dram_rate":{},"dram_peak_rate":{},"banks":{},"issue_cycles":{},"dram_trip_cycles":{}}})",
      tiles, list(positions), constants.flit_bytes, constants.dram_bytes_per_cycle,
      constants.dram_peak_rate(), device.dram_banks().size(),
      program::CallCosts(constants, is_profiled).issue, trip_cycles + constants.dram_read_cycles);
}

}  // namespace

std::string op_detail_json(const run::Run& run) {
  const run::LoadGrid load(run, kLoadWindows);
  const std::vector<FlowTotals> flows = flow_totals(run, load);
  return fmt::format(
      R"({{"device":{},"cycles":{},"windows":{},"window_cycles":{},"links":{},"flow_count":{},"flows":{},"traffic":{},"pipeline":{}}})",
      device_json(run), run.outcome.end, load.windows(), load.window_cycles(),
      links_json(run, load), flows.size(), flows_json(run, flows), traffic_json(run, flows),
      pipeline_json(run, {processors_of_interest(run)}));
}

}  // namespace npe::detail::writers
