#include "calibration/measure.hpp"

#include <algorithm>
#include <utility>

#include "engine/draws.hpp"
#include "engine/flows.hpp"
#include "program/step_cursor.hpp"

namespace npe::detail::calibration {
namespace {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

BenchFigures figures_of_draw(const patterns::Benchmark& benchmark, const engine::Draw& draw) {
  if (benchmark.fabric_bytes > 0) {
    const double cycles = static_cast<double>(draw.end) / benchmark.trips;
    return {cycles, static_cast<double>(benchmark.fabric_bytes) / cycles};
  }
  std::vector<double> durations;
  std::vector<double> rates;
  Cycle first_start = INT64_MAX;
  Cycle last_end = benchmark.program.is_open_loop ? draw.end : 0;
  double bytes = 0;
  for (const patterns::TimedKernel& kernel : benchmark.timed) {
    const Cycle end = draw.processor_ends[kernel.processor];
    durations.push_back(static_cast<double>(std::max<Cycle>(1, end - kernel.start)));
    rates.push_back(static_cast<double>(kernel.bytes) / durations.back());
    first_start = std::min(first_start, kernel.start);
    last_end = std::max(last_end, end);
    bytes += static_cast<double>(kernel.bytes);
  }
  if (!benchmark.combined) return {median(durations), median(rates)};
  const auto span = static_cast<double>(last_end - first_start);
  return {span, bytes / span};
}

}  // namespace

BenchFigures figures_of(const patterns::Benchmark& benchmark, const engine::Outcome& outcome) {
  if (outcome.draws.empty()) return figures_of_draw(benchmark, engine::draw_of(outcome));
  std::vector<BenchFigures> all;
  all.reserve(outcome.draws.size());
  for (const engine::Draw& draw : outcome.draws) all.push_back(figures_of_draw(benchmark, draw));
  std::ranges::stable_sort(all, {}, &BenchFigures::cycles);
  BenchFigures middle = all[all.size() / 2];
  middle.cycles_range = {all.front().cycles, all.back().cycles};
  return middle;
}

device::Device measured_device(const patterns::PatternSpec& spec, const device::Device& device,
                               const program::KernelCosts& costs) {
  // The harvesting in the kernel costs is that of the card which ran the data-movement tests.
  const bool is_other_card =
      spec.pattern.starts_with("fabric-") || spec.pattern.starts_with("dram-batched-");
  return is_other_card ? device : program::as_measured(device, costs);
}

double measured_cycles_of(patterns::PatternSpec spec, const device::Device& device,
                          const program::KernelCosts& costs, Model model, const Control& control) {
  const device::Device card = measured_device(spec, device, costs);
  const auto cycles_of = [&](const patterns::Benchmark& benchmark) {
    const engine::EngineOptions options{.model = model,
                                        .count_traffic = false,
                                        .draws_again = true,
                                        .on_progress = [&](Cycle /*now*/) { control.report(); }};
    return figures_of(benchmark, engine::simulate(benchmark.program, options)).cycles;
  };
  const patterns::Benchmark whole = patterns::build_benchmark(spec, card, costs);
  if (whole.link_flows == 0) return cycles_of(whole);

  // Silicon sends so many packets that filling and draining do not count. The difference between
  // two short runs leaves them out too. The shorter one has to fill the routers' slots.
  constexpr std::int64_t kFillingPackets = 48;
  constexpr std::int64_t kLongerBy = 3;
  const std::int64_t count = (kFillingPackets + whole.link_flows - 1) / whole.link_flows;
  spec.count = count;
  const double shorter = cycles_of(patterns::build_benchmark(spec, card, costs));
  spec.count += kLongerBy * count;
  return (cycles_of(patterns::build_benchmark(spec, card, costs)) - shorter) /
         static_cast<double>(kLongerBy * count * whole.link_flows);
}

std::int64_t flit_count(patterns::PatternSpec spec, const device::Device& device,
                        const program::KernelCosts& costs) {
  const std::int64_t count = std::exchange(spec.count, 1);
  std::int64_t flits = 0;
  const program::Program program =
      patterns::build_benchmark(spec, measured_device(spec, device, costs), costs).program;
  for (const program::Processor& processor : program.processors) {
    program::for_each_transfer(program, processor, [&](const program::Transfer& transfer) {
      flits += engine::cut_into_packets(transfer.bytes, 0, device.constants).data_flits();
    });
  }
  return flits * count;
}

}  // namespace npe::detail::calibration
