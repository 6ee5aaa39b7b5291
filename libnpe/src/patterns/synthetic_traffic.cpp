#include <cmath>
#include <random>

#include "patterns/bench_writer.hpp"

namespace npe::detail {
namespace {

Core destination(const std::string& pattern, Core from, Core grid, double chance) {
  if (pattern == "transpose") return {from.row % grid.column, from.column % grid.row};
  if (pattern == "bit-complement") return {grid.column - 1 - from.column, grid.row - 1 - from.row};
  if (pattern == "hot-spot") return {grid.column / 2, grid.row / 2};
  if (pattern == "neighbour") return {(from.column + 1) % grid.column, from.row};
  const auto index = static_cast<int>(chance * grid.column * grid.row);
  return {index % grid.column, index / grid.column};
}

}  // namespace

// Open-loop Poisson traffic of posted writes, as in the literature on networks-on-chip: a packet
// that cannot enter waits at its source, and that wait is part of its latency.
Benchmark build_synthetic_traffic(BenchWriter& bench) {
  const PatternSpec& spec = bench.spec;
  // The standard distributions differ between libraries; the generator itself does not.
  std::mt19937 generator(spec.seed);
  const auto chance = [&] { return std::ldexp(static_cast<double>(generator()), -32); };
  const double flits = 1 + std::ceil(static_cast<double>(spec.bytes) /
                                     bench.assembler.system().device.constants.flit_bytes);
  const auto cores = bench.cores();
  const KernelPlan plan{.costs = "", .noc = spec.noc.value_or(Noc::noc0), .start_spread = ""};
  bench.on_each(cores, plan, [&](PacedKernel& kernel, std::size_t index) {
    for (std::int64_t i = 0; i < spec.count; ++i) {
      kernel.spend(-std::log1p(-chance()) * flits / spec.load);
      TransferOptions options = kernel.call(spec.bytes);
      options.issue_cycles = 0;
      options.posted = true;
      kernel->write(destination(spec.pattern, cores[index], bench.grid(), chance()), spec.bytes,
                    options);
    }
    kernel->flush();
  });
  Benchmark benchmark = bench.finish(true);
  benchmark.program.waits = Waits::recorded;
  return benchmark;
}

}  // namespace npe::detail
