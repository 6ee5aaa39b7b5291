#include "calibration/measure.hpp"

#include <algorithm>
#include <utility>

#include "engine/flows.hpp"
#include "program/step_cursor.hpp"

namespace npe::detail {
namespace {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

BenchFigures figures_of(const Benchmark& benchmark, const Outcome& outcome) {
  std::vector<double> durations;
  std::vector<double> rates;
  Cycle first_start = INT64_MAX;
  Cycle last_end = benchmark.program.open_loop() ? outcome.end : 0;
  double bytes = 0;
  for (const TimedKernel& kernel : benchmark.timed) {
    const Cycle end = outcome.processors[kernel.processor].end;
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

std::int64_t flit_count(PatternSpec spec, const Device& device, const KernelCosts& costs) {
  const std::int64_t count = std::exchange(spec.count, 1);
  std::int64_t flits = 0;
  const Program program = build_benchmark(spec, device, costs).program;
  for (const Processor& processor : program.processors) {
    for_each_transfer(program, processor, [&](const Transfer& transfer) {
      flits += cut_into_packets(transfer.bytes, 0, device.constants).data_flits();
    });
  }
  return flits * count;
}

}  // namespace npe::detail
