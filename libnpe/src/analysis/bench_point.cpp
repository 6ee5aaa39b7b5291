#include "analysis/bench_point.hpp"

#include <cmath>
#include <numeric>

#include "analysis/answers.hpp"
#include "calibration/measure.hpp"
#include "findings/doubling.hpp"
#include "writers/results.hpp"

namespace npe::detail::analysis {
namespace {

// Past saturation a source's queue grows steadily, by the share of its load that is not accepted.
// Noise does not move the whole backlog and one source's this far together.
constexpr double kLeastBacklogGrowth = 1.25;
constexpr double kLeastRefusedShare = 0.02;
constexpr double kLeastQueuedPackets = 4;
// One source alone shows it, by outgrowing the noise of its own arrivals this many times.
constexpr double kSureDeviations = 4;

// The mean number of packets under way, in the second and the last quarter of the time.
struct Backlog {
  double early = 0;
  double late = 0;
  double created = 0;
};

bool overloads_a_link(const engine::Outcome& outcome, Cycle end, double link_flits_per_cycle) {
  std::vector<std::int64_t> flits(outcome.links.size());
  for (const engine::TransferRecord& packet : outcome.transfers) {
    if (packet.issued >= end) continue;
    for (const device::LinkId link : outcome.flow_links[packet.flow]) flits[link] += packet.flits;
  }
  return static_cast<double>(std::ranges::max(flits)) >
         link_flits_per_cycle * static_cast<double>(end);
}

bool queues_grow(const engine::Outcome& outcome, Cycle end, bool has_overloaded_link) {
  const Cycle quarter = end / 4;
  Backlog all;
  std::vector<Backlog> by_source(outcome.processors.size());
  for (const engine::TransferRecord& packet : outcome.transfers) {
    const auto share_from = [&](Cycle start) {
      const Cycle cycles =
          std::min(packet.completed, start + quarter) - std::max(packet.issued, start);
      return std::max(0.0, static_cast<double>(cycles) / static_cast<double>(quarter));
    };
    for (Backlog* backlog : {&all, &by_source[packet.step.processor]}) {
      backlog->early += share_from(quarter);
      backlog->late += share_from(3 * quarter);
      ++backlog->created;
    }
  }
  const bool is_general = has_overloaded_link || all.late > kLeastBacklogGrowth * all.early;
  return std::ranges::any_of(by_source, [&](const Backlog& own) {
    const double arrivals = own.created / 2;
    const double least =
        is_general ? kLeastRefusedShare * arrivals : kSureDeviations * std::sqrt(arrivals);
    return own.late - own.early > std::max(kLeastQueuedPackets, least);
  });
}

// No processor waits in open-loop traffic, so its critical path says nothing.
Bottleneck busiest_of(const OpResult& result) {
  const bool is_link =
      !result.links.empty() && result.links.front().util_pct >= result.nius.front().util_pct;
  const LinkResult& busiest = (is_link ? result.links : result.nius).front();
  return {is_link ? "link" : "endpoint", busiest.name, busiest.util_pct};
}

void measure_window(const engine::Outcome& outcome, const patterns::Benchmark& benchmark,
                    patterns::Window window, BenchPoint& point) {
  const auto is_inside = [&](Cycle time) { return time >= window.start && time < window.end; };
  std::vector<double> latencies;
  double flits = 0;
  double bytes = 0;
  for (const engine::TransferRecord& packet : outcome.transfers) {
    if (is_inside(packet.issued))
      latencies.push_back(static_cast<double>(packet.completed - packet.issued));
    if (!is_inside(packet.completed)) continue;
    flits += static_cast<double>(packet.flits);
    bytes += static_cast<double>(packet.bytes);
  }
  if (latencies.empty()) throw InputError("no packet falls into the window; lengthen it");
  const auto cycles = static_cast<double>(window.end - window.start);
  point.bytes_per_cycle = bytes / cycles;
  point.accepted_load = flits / cycles / static_cast<double>(outcome.processors.size());
  point.latency_cycles =
      std::reduce(latencies.begin(), latencies.end()) / static_cast<double>(latencies.size());
  const auto tail = latencies.begin() + (((std::ssize(latencies) * 99) - 1) / 100);
  std::ranges::nth_element(latencies, tail);
  point.p99_latency_cycles = *tail;
  const double link_rate = benchmark.program.device().constants.link_flits_per_cycle;
  point.saturated =
      queues_grow(outcome, window.end, overloads_a_link(outcome, window.end, link_rate));
  point.result.bottleneck = busiest_of(point.result);
  // Wider links carry no more of the packets that have one flit of data.
  if (point.saturated == false || outcome.transfers.front().flits <= 2)
    point.result.bottleneck.binds_alone = false;
}

// A send lasts until its last leg arrives.
double mean_latency_cycles(const engine::Outcome& outcome) {
  std::vector<std::vector<Cycle>> ends(outcome.processors.size());
  for (std::size_t i = 0; i < ends.size(); ++i)
    ends[i].resize(outcome.processors[i].step_times.size());
  double cycles = 0;
  double count = 0;
  for (const engine::TransferRecord& record : outcome.transfers) {
    const bool is_first = record.leg == program::kNone || record.leg == 0;
    Cycle& end = ends[record.step.processor][record.step.step];
    const Cycle later = std::max(end, is_first ? record.completed : record.data_end);
    cycles +=
        static_cast<double>(later - std::exchange(end, later) - (is_first ? record.issued : 0));
    count += is_first ? 1 : 0;
  }
  return cycles / count;
}

BenchPoint run_once(const patterns::Benchmark& benchmark, const std::string& name, Model model,
                    const Control& control) {
  const npe::Run run =
      npe::simulate(run::make_program(benchmark.program, {name, {}, {}, {}}, benchmark.warnings),
                    {model}, control);
  const auto [cycles, rate, range] = calibration::figures_of(benchmark, run.data());
  BenchPoint point{statistics(run, control), cycles, rate};
  point.cycles_range = range;
  if (benchmark.window) {
    measure_window(run.data(), benchmark, *benchmark.window, point);
    return point;
  }
  point.latency_cycles = mean_latency_cycles(run.data());
  point.result.bottleneck = findings::verdict_by_doubling(
      view_of(run),
      [&](const engine::Outcome& outcome) {
        return calibration::figures_of(benchmark, outcome).cycles;
      },
      control);
  writers::round_figures(point.result.bottleneck);
  return point;
}

}  // namespace

// A window that `count` lengthens would only make a saturated network's queues longer.
BenchPoint run_pattern(const patterns::PatternSpec& spec, const device::Device& device,
                       const program::KernelCosts& costs, Model model, const Control& control) {
  const patterns::Benchmark benchmark = patterns::build_benchmark(spec, device, costs);
  if (benchmark.window && spec.count > patterns::PatternSpec().count) {
    patterns::PatternSpec usual = spec;
    usual.count = patterns::PatternSpec().count;
    const patterns::Benchmark shorter = patterns::build_benchmark(usual, device, costs);
    BenchPoint point = run_once(shorter, spec.pattern, model, control);
    if (point.saturated == true || shorter.window == benchmark.window) return point;
  }
  return run_once(benchmark, spec.pattern, model, control);
}

}  // namespace npe::detail::analysis
