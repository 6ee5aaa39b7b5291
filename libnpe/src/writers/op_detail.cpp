#include "writers/op_detail.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "findings/critical_path.hpp"
#include "run/load_grid.hpp"
#include "writers/activity.hpp"

namespace npe::detail {
namespace {

constexpr int kLoadWindows = 48;
constexpr Cycle kMostColumns = 320;
constexpr std::size_t kMostFlows = 4000;

template <class Items>
std::string list(const Items& items) {
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string tile_json(const Run& run, TileId tile) {
  const Coord at = run.device().coord(tile);
  return list(std::array{run.chip_of(tile), at.x, at.y});
}

// A digit for each column of time, or a space. Rounding errors are carried over to the next
// column, so a fine mixture of activities keeps its proportions.
std::string pipeline_row(const Processor& processor, const std::vector<StepTimes>& times,
                         Cycle column_cycles) {
  std::vector<std::array<Cycle, 3>> columns;
  for_each_activity(
      processor, times, [&](std::uint32_t /*step*/, Activity activity, Cycle start, Cycle end) {
        columns.resize(((end - 1) / column_cycles) + 1);
        for (Cycle column = start / column_cycles; column * column_cycles < end; ++column) {
          columns[column][static_cast<std::size_t>(activity)] +=
              std::min(end, (column + 1) * column_cycles) - std::max(start, column * column_cycles);
        }
      });
  std::string row = "\"";
  std::array<Cycle, 3> owed{};
  for (const auto& cycles : columns) {
    std::optional<std::size_t> shown;
    for (std::size_t i = 0; i < owed.size(); ++i) {
      owed[i] += cycles[i];
      if (cycles[i] > 0 && (!shown || owed[i] > owed[*shown])) shown = i;
    }
    if (shown) owed[*shown] -= cycles[0] + cycles[1] + cycles[2];
    row += shown ? static_cast<char>('0' + *shown) : ' ';
  }
  return row + '"';
}

std::string pipeline_json(const Run& run) {
  const Cycle measured = run.program.changed ? 0 : run.program.measured_cycles.value_or(0);
  const Cycle column_cycles = (std::max(run.outcome.end, measured) / kMostColumns) + 1;
  std::vector<std::string> predicted;
  std::vector<std::string> recorded;
  for (std::size_t i = 0; i < run.program.processors.size(); ++i) {
    const Processor& processor = run.program.processors[i];
    predicted.push_back(
        pipeline_row(processor, run.outcome.processors[i].step_times, column_cycles));
    recorded.push_back(pipeline_row(processor, processor.recorded, column_cycles));
  }
  std::vector<std::string> path;  // The processor and the cause at the middle of each column.
  for_each_charge(run, [&](const Charge& charge) {
    while ((std::ssize(path) * column_cycles) + (column_cycles / 2) <
           charge.start + charge.cycles) {
      path.push_back(
          fmt::format("[{},{}]", charge.processor, static_cast<int>(charge.culprit.cause)));
    }
  });
  return fmt::format(R"({{"column_cycles":{},"predicted":{},"measured":{},"path":{}}})",
                     column_cycles, list(predicted), list(recorded), list(path));
}

std::string links_json(const Run& run, const LoadGrid& load) {
  std::vector<std::string> links;
  std::vector<long> busy(load.windows());
  for (LinkId link = 0; link < run.outcome.links.size(); ++link) {
    if (run.outcome.links[link].flits == 0) continue;
    for (std::size_t window = 0; window < busy.size(); ++window)
      busy[window] = std::lround(load.link_pct(window, link));
    links.push_back(
        fmt::format(R"({{"id":{},"name":"{}","load":{}}})", link, run.link_name(link), list(busy)));
  }
  return list(links);
}

struct FlowTotals {
  const TransferRecord* example = nullptr;
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  Cycle delay_cycles = 0;
  Cycle start = INT64_MAX;
  Cycle end = 0;
};

std::vector<FlowTotals> flow_totals(const Run& run) {
  std::vector<FlowTotals> flows(run.outcome.flow_links.size());
  for (const TransferRecord& record : run.outcome.transfers) {
    FlowTotals& flow = flows[record.flow];
    flow = {&record,
            flow.count + 1,
            flow.bytes + record.bytes,
            flow.delay_cycles + record.delay_cycles,
            std::min(flow.start, record.data_start),
            std::max(flow.end, record.data_end)};
  }
  std::erase_if(flows, [](const FlowTotals& flow) { return flow.count == 0; });
  std::ranges::stable_sort(flows, std::greater(), &FlowTotals::bytes);
  return flows;
}

std::string flows_json(const Run& run, const std::vector<FlowTotals>& flows) {
  std::vector<std::string> rows;
  for (const FlowTotals& flow : std::span(flows).first(std::min(flows.size(), kMostFlows))) {
    const auto& links = run.outcome.flow_links[flow.example->flow];
    rows.push_back(fmt::format(
        R"({{"kind":{},"processor":{},"from":{},"to":{},"count":{},"bytes":{},"delay":{},"start":{},"end":{},"links":{}}})",
        static_cast<int>(run.transfer_of(*flow.example).kind), flow.example->step.processor,
        tile_json(run, tile_of(links.front())), tile_json(run, tile_of(links.back())), flow.count,
        flow.bytes, flow.delay_cycles / flow.count, flow.start, flow.end, list(links)));
  }
  return list(rows);
}

// Bytes that enter and leave each NoC, by the kind of memory.
std::string traffic_json(const Run& run, const std::vector<FlowTotals>& flows) {
  constexpr std::array<std::string_view, 5> kMemories{"l1", "l1", "dram", "ethernet", "l1"};
  std::map<std::string, std::int64_t> bytes;
  for (const FlowTotals& flow : flows) {
    for (const LinkId link : run.outcome.flow_links[flow.example->flow]) {
      if (!is_niu(link)) continue;
      const TileKind kind = run.device().kind(run.device().coord(tile_of(link)));
      bytes[fmt::format("{} {} {}", kMemories[static_cast<std::size_t>(kind)],
                        port_name(port_of(link)), index_of(noc_of(link)))] += flow.bytes;
    }
  }
  std::vector<std::string> members;
  members.reserve(bytes.size());
  for (const auto& [key, count] : bytes) members.push_back(fmt::format(R"("{}":{})", key, count));
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

std::string device_json(const Run& run) {
  const Device& device = run.device();
  const Constants& constants = device.constants;
  std::string tiles;
  for (const TileKind kind : device.tiles) tiles += ".TDEO"[static_cast<std::size_t>(kind)];
  std::vector<std::string> positions;
  for (const auto& [chip, at] : run.program.system.fabric->positions())
    positions.push_back(list(std::array{chip, at.x, at.y}));
  const bool is_profiled = std::ranges::any_of(run.program.processors, [](const Processor& one) {
    return std::ranges::any_of(
        one.steps, [](const Step& step) { return step.profiled && step.is<Transfer>(); });
  });
  // On a torus a read goes once round a row and once round a column.
  const double trip_cycles =
      (4 * constants.niu_cycles) + ((device.width + device.height) * constants.hop_cycles);
  return fmt::format(
      R"({{"tiles":"{}","chip_positions":{},"port_rate":{},"dram_rate":{},"dram_peak_rate":{},"banks":{},"issue_cycles":{},"dram_trip_cycles":{}}})",
      tiles, list(positions), constants.flit_bytes, constants.dram_bytes_per_cycle,
      constants.dram_peak_rate(), device.dram_banks().size(),
      CallCosts(constants, is_profiled).issue, trip_cycles + constants.dram_read_cycles);
}

}  // namespace

std::string op_detail_json(const Run& run) {
  const LoadGrid load(run, kLoadWindows);
  const std::vector<FlowTotals> flows = flow_totals(run);
  return fmt::format(
      R"({{"device":{},"windows":{},"window_cycles":{},"links":{},"flow_count":{},"flows":{},"traffic":{},"pipeline":{}}})",
      device_json(run), load.windows(), load.window_cycles(), links_json(run, load), flows.size(),
      flows_json(run, flows), traffic_json(run, flows), pipeline_json(run));
}

}  // namespace npe::detail
