#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <random>

#include "engine/flows.hpp"
#include "patterns/bench_writer.hpp"

namespace npe::detail::patterns {
namespace {

// In the time of one packet on a link. With 9 flits, these are near BookSim's usual 10,000 cycles
// and twice that.
constexpr Cycle kWarmupPackets = 800;
constexpr Cycle kWindowPackets = 2000;
constexpr Cycle kDrainPackets = 100;
constexpr Cycle kLeastWindowPackets = 200;

// Where each core's packets go.
class Destinations {
 public:
  Destinations(const PatternSpec& spec, Core grid) : pattern_(spec.pattern), grid_(grid) {
    if (pattern_ != "matrix") return;
    const auto is_whole = [&](const auto& list) { return std::ssize(list) == cores(); };
    if (!is_whole(spec.matrix) || !std::ranges::all_of(spec.matrix, is_whole)) {
      throw InputError(fmt::format(
          "the traffic matrix needs {0} rows of {0} weights, one for each of the {1}x{2} cores, "
          "but has {3} rows; `grid` chooses a smaller square of cores",
          cores(), grid.column, grid.row, spec.matrix.size()));
    }
    for (std::vector<double> row : spec.matrix) {
      std::partial_sum(row.begin(), row.end(), row.begin());
      total_ += running_sums_.emplace_back(std::move(row)).back();
    }
    if (total_ == 0) throw InputError("the traffic matrix has no weight above 0");
  }

  /// A core's load over the mean.
  double share_of(Core from) const {
    return running_sums_.empty() ? 1 : sums_of(from).back() / total_ * cores();
  }

  Core pick(Core from, double chance) const {
    const auto [columns, rows] = grid_;
    if (pattern_ == "transpose") return {from.row % columns, from.column % rows};
    if (pattern_ == "bit-complement") return {columns - 1 - from.column, rows - 1 - from.row};
    if (pattern_ == "hot-spot") return {columns / 2, rows / 2};
    if (pattern_ == "neighbour") return {(from.column + 1) % columns, from.row};
    auto index = static_cast<int>(chance * cores());
    if (!running_sums_.empty()) {
      const std::vector<double>& sums = sums_of(from);
      index = static_cast<int>(std::ranges::upper_bound(sums, chance * sums.back()) - sums.begin());
    }
    return {index % columns, index / columns};
  }

 private:
  int cores() const { return grid_.column * grid_.row; }
  const std::vector<double>& sums_of(Core from) const {
    return running_sums_[(from.row * grid_.column) + from.column];
  }

  std::string pattern_;
  Core grid_;
  std::vector<std::vector<double>> running_sums_;
  double total_ = 0;
};

}  // namespace

// Open-loop Poisson traffic of posted writes, as in the literature on networks-on-chip. It goes on
// for a while after the window, so that the last measured packets meet the same load.
Benchmark build_synthetic_traffic(BenchWriter& bench) {
  const PatternSpec& spec = bench.spec;
  const auto cores = bench.cores();
  const Destinations destinations(spec, bench.grid());
  const device::Device& device = bench.assembler.system().device;
  const Cycle flits = engine::cut_into_packets(spec.bytes, 0, device.constants).flits();
  const double interval = static_cast<double>(flits) / spec.load;
  const Cycle warmup = spec.warmup.value_or(kWarmupPackets * flits);
  const Cycle counted = device::whole_cycles(static_cast<double>(spec.count) * interval);
  const Window window{warmup,
                      warmup + spec.window.value_or(std::max(kWindowPackets * flits, counted))};
  if (window.end - window.start < kLeastWindowPackets * flits) {
    throw InputError(
        fmt::format("a window of {} cycles is too short to tell whether the queues grow; packets "
                    "of {} flits need at least {}",
                    window.end - window.start, flits, kLeastWindowPackets * flits));
  }
  const auto last = static_cast<double>(window.end + (kDrainPackets * flits));
  if (const double packets = last / interval * static_cast<double>(cores.size());
      packets > program::kMaxSteps) {
    throw InputError(
        fmt::format("that is {:.3g} packets, past the limit of {}; shorten the window, the warm-up "
                    "or the count",
                    packets, program::kMaxSteps));
  }

  const KernelPlan plan{.costs = "", .noc = spec.noc.value_or(Noc::noc0), .start_spread = ""};
  bench.on_each(cores, plan, [&](program::PacedKernel& kernel, std::size_t index) {
    // The standard distributions differ between libraries; the generator itself does not.
    std::mt19937 generator((spec.seed * cores.size()) + index);
    const auto chance = [&] { return std::ldexp(static_cast<double>(generator()), -32); };
    const double share = destinations.share_of(cores[index]);
    for (double time = 0; share > 0;) {
      const double gap = -std::log1p(-chance()) * interval / share;
      time += gap;
      if (time > last) break;
      kernel.spend(gap);
      TransferOptions options = kernel.call(spec.bytes, 0);
      options.posted = true;
      kernel->write(destinations.pick(cores[index], chance()), spec.bytes, options);
    }
    kernel->flush();
  });
  Benchmark benchmark = bench.finish(true);
  benchmark.program.is_open_loop = true;
  benchmark.window = window;
  return benchmark;
}

}  // namespace npe::detail::patterns
