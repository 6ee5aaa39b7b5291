#include "run/offered_load.hpp"

#include <algorithm>
#include <numeric>

namespace npe::detail::run {
namespace {

// Rates are whole numbers, so that taking one away leaves no rounding error behind.
constexpr std::int64_t kFullRate = 1 << 16;

// A transfer begins or ends.
struct RateChange {
  Cycle step = 0;
  std::uint32_t flow = 0;
  std::int32_t rate = 0;
};

// Sorted by dealing them into buckets of time first, which is several times faster.
std::vector<RateChange> rate_changes(const Run& run, Cycle step_cycles) {
  const auto& records = run.outcome.transfers;
  const Cycle bucket_steps = ((run.outcome.end / step_cycles) / (std::ssize(records) + 1)) + 1;
  std::vector<RateChange> changes;
  changes.reserve(2 * records.size());
  std::vector<std::uint32_t> places((((run.outcome.end / step_cycles) + 2) / bucket_steps) + 2);
  std::vector<std::array<Cycle, 2>> last_ends(run.outcome.links.size());  // By source port.
  std::vector<std::uint32_t> by_end(records.size());
  std::iota(by_end.begin(), by_end.end(), 0);
  const auto completion = [&](std::uint32_t i) { return records[i].completed; };
  if (!std::ranges::is_sorted(by_end, {}, completion))
    std::ranges::stable_sort(by_end, {}, completion);
  for (const std::uint32_t index : by_end) {
    const engine::TransferRecord& record = records[index];
    const Cycle idle = std::max<Cycle>(1, record.idle_stream_cycles);
    const Cycle end = record.data_end - record.flight_cycles;
    const Cycle ready = std::max(record.issued, end - idle - record.delay_cycles);
    auto& ends = last_ends[run.outcome.flow_links[record.flow].front()];
    const Cycle start = std::min(record.data_start, std::max(ready, ends[1]));
    ends = {end, ends[0]};
    const auto rate = static_cast<std::int32_t>(kFullRate * std::min(record.flits, idle) / idle);
    changes.push_back({(start + (step_cycles / 2)) / step_cycles, record.flow, rate});
    changes.push_back({(std::max(start, end) + step_cycles - 1) / step_cycles, record.flow, -rate});
  }
  for (const RateChange& change : changes) ++places[(change.step / bucket_steps) + 1];
  std::partial_sum(places.begin(), places.end(), places.begin());
  std::vector<RateChange> sorted(changes.size());
  for (const RateChange& change : changes) sorted[places[change.step / bucket_steps]++] = change;
  for (std::size_t i = 0; bucket_steps > 1 && i < places.size(); ++i) {
    std::ranges::sort(sorted.begin() + (i == 0 ? 0 : places[i - 1]), sorted.begin() + places[i], {},
                      &RateChange::step);
  }
  return sorted;
}

// The sums over one chip's links since a step.
struct Levels {
  Cycle since_step = 0;
  std::array<std::int64_t, device::kMostNocs> demand{};
  std::array<std::int64_t, device::kMostNocs> util{};
  std::int64_t multicast_util = 0;
  std::int64_t niu_demand = 0;
};

// Changes the links' demands, and returns by how much their capped sum grows.
std::int64_t add_rate(std::span<const device::LinkId> path, std::int64_t rate,
                      std::vector<std::int64_t>& demands) {
  std::int64_t growth = 0;
  for (const device::LinkId link : path) {
    growth += std::min(kFullRate, demands[link] + rate) - std::min(kFullRate, demands[link]);
    demands[link] += rate;
  }
  return growth;
}

void add_stretch(const Levels& levels, Cycle cycles, const device::Device& device,
                 OfferedLoad& load) {
  const double links = std::max(1, device::links_per_noc(device));
  const auto add = [&](LoadFigure& figure, std::int64_t sum, double count) {
    const double percent = static_cast<double>(sum) * (100.0 / kFullRate / count);
    figure.percent_cycles += percent * static_cast<double>(cycles);
    figure.peak_pct = std::max(figure.peak_pct, percent);
  };
  for (std::size_t noc = 0; noc < device.noc_count; ++noc) {
    add(load.noc_demand[noc], levels.demand[noc], links);
    add(load.noc_util[noc], levels.util[noc], links);
  }
  const auto nocs = static_cast<double>(device.noc_count);
  add(load.link_demand, std::reduce(levels.demand.begin(), levels.demand.end()), nocs * links);
  add(load.link_util, std::reduce(levels.util.begin(), levels.util.end()), nocs * links);
  add(load.multicast_util, levels.multicast_util, nocs * links);
  add(load.niu_demand, levels.niu_demand, 2 * nocs * device.tile_count());
}

struct FlowLinks {
  std::vector<device::LinkId> between_routers;
  std::int64_t ports = 0;
  std::size_t chip = 0;
  std::size_t noc = 0;
  bool is_multicast = false;
};

std::vector<FlowLinks> flow_links(const Run& run) {
  std::vector<FlowLinks> flows(run.outcome.flow_links.size());
  for (const engine::TransferRecord& record : run.outcome.transfers) {
    FlowLinks& flow = flows[record.flow];
    if (flow.ports > 0) continue;
    const std::vector<device::LinkId>& path = run.outcome.flow_links[record.flow];
    std::ranges::remove_copy_if(path, std::back_inserter(flow.between_routers), device::is_niu);
    flow.ports = std::ssize(path) - std::ssize(flow.between_routers);
    flow.chip = run.device().chip_index(device::tile_of(path.front()));
    flow.noc = device::index_of(device::noc_of(path.front()));
    flow.is_multicast = run.transfer_of(record).kind == TransferKind::multicast;
  }
  return flows;
}

}  // namespace

std::vector<OfferedLoad> offered_loads(const Run& run, Cycle step_cycles) {
  const std::vector<FlowLinks> flows = flow_links(run);
  std::vector<OfferedLoad> loads(std::max<std::size_t>(1, run.program.chips.size()));
  for (OfferedLoad& load : loads) load.step_cycles = step_cycles;
  std::vector<Levels> chips(loads.size());
  std::vector<std::int64_t> demands(run.outcome.links.size());
  std::vector<std::int64_t> multicast_demands(demands.size());
  for (const RateChange& change : rate_changes(run, step_cycles)) {
    const FlowLinks& flow = flows[change.flow];
    Levels& levels = chips[flow.chip];
    if (change.step > levels.since_step) {
      add_stretch(levels, (change.step - levels.since_step) * step_cycles, run.device(),
                  loads[flow.chip]);
      levels.since_step = change.step;
    }
    levels.demand[flow.noc] += change.rate * std::ssize(flow.between_routers);
    levels.util[flow.noc] += add_rate(flow.between_routers, change.rate, demands);
    levels.niu_demand += change.rate * flow.ports;
    if (flow.is_multicast)
      levels.multicast_util += add_rate(flow.between_routers, change.rate, multicast_demands);
  }
  return loads;
}

}  // namespace npe::detail::run
