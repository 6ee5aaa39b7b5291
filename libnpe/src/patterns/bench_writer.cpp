#include "patterns/bench_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace npe::detail::patterns {
namespace {

// Cores poll for their start, so their order has nothing to do with their places. In column order
// they would crowd one column at a time. std::shuffle differs between libraries.
std::vector<std::size_t> scattered_turns(std::size_t count) {
  std::vector<std::size_t> turns(count);
  std::iota(turns.begin(), turns.end(), 0);
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): results must repeat.
  for (std::size_t left = count; left > 1; --left)
    std::swap(turns[left - 1], turns[random() % left]);
  return turns;
}

}  // namespace

device::ChipMesh mesh_for(const device::Device& device, const PatternSpec& spec) {
  constexpr int kDefaultChips = 8;
  if (spec.chips == 0 && device.chip_count() > 1)
    return {device.mesh.rows, device.mesh.columns, spec.links};
  const int chips = spec.chips > 0 ? spec.chips : kDefaultChips;
  auto rows = static_cast<int>(std::sqrt(chips));
  while (chips % rows != 0) --rows;
  return {rows, chips / rows, spec.links};
}

void check_links(const device::Device& device, const device::ChipMesh& mesh) {
  if (device.chip_count() > 1 && mesh.links > std::max(1, device.mesh.links)) {
    throw InputError(fmt::format("{} has {} links between neighbouring chips, not {}", device.name,
                                 device.mesh.links, mesh.links));
  }
  const int channels = mesh.links * (device::ChipMesh::channels_per_link(mesh.rows) +
                                     device::ChipMesh::channels_per_link(mesh.columns));
  if (channels > std::ssize(device.ethernet_channels)) {
    throw InputError(
        fmt::format("the pattern needs {} Ethernet channels on each chip, and {} has {}", channels,
                    device.name, device.ethernet_channels.size()));
  }
}

BenchWriter::BenchWriter(const PatternSpec& pattern, const device::System& system,
                         const program::KernelCosts& costs)
    : spec(pattern), assembler(system, false), costs_(costs) {
  device::check_noc(spec.noc.value_or(Noc::noc0), system.device);
}

Core BenchWriter::full_grid() const {
  return costs_.full_grid.column > 0 ? costs_.full_grid : assembler.grid();
}

Core BenchWriter::grid() const { return spec.grid > 0 ? Core{spec.grid, spec.grid} : full_grid(); }

std::vector<Core> BenchWriter::cores(int side) const {
  const Core size = side > 0 ? Core{side, side} : full_grid();
  assembler.physical(Core{size.column - 1, size.row - 1}, Noc::noc0);  // Throws if it is too large.
  std::vector<Core> cores;
  for (int column = 0; column < size.column; ++column) {
    for (int row = 0; row < size.row; ++row) cores.push_back({column, row});
  }
  return cores;
}

double BenchWriter::cost(const std::string& name, double otherwise) {
  const auto found = costs_.cycles.find(name);
  if (found == costs_.cycles.end()) return otherwise;
  benchmark_.costs_used.insert(name);
  return found->second;
}

void BenchWriter::on_each(const std::vector<Core>& cores, const KernelPlan& plan,
                          const std::function<void(program::PacedKernel&, std::size_t)>& body) {
  const double issue_cycles =
      cost(plan.costs + ".issue", assembler.system().device.constants.issue_cycles);
  const double peer_cycles = cost(plan.costs + ".peer", 0);
  const double timer_cycles = cost(plan.costs + ".timer", 0);
  const double spread = cores.size() > 1 ? cost(plan.start_spread, 0) : 0;
  const std::vector<std::size_t> turns = scattered_turns(cores.size());
  const auto gaps = static_cast<double>(std::max<std::size_t>(1, cores.size() - 1));
  for (std::size_t i = 0; i < cores.size(); ++i) {
    const Cycle start = device::whole_cycles(spread * static_cast<double>(turns[i]) / gaps);
    program::PacedKernel kernel(assembler.kernel(cores[i], plan.proc, plan.chip).compute(start),
                                issue_cycles, peer_cycles,
                                assembler.system().device.usable(plan.noc));
    body(kernel, i);
    kernel.spend(timer_cycles);
    if (plan.timed) benchmark_.timed.push_back({kernel_count_, start, kernel.bytes()});
    ++kernel_count_;
  }
}

Benchmark BenchWriter::finish(bool combined) {
  benchmark_.program = assembler.finish();
  benchmark_.combined = combined;
  return std::move(benchmark_);
}

}  // namespace npe::detail::patterns
