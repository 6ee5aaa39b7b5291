#pragma once

#include <functional>
#include <string>
#include <vector>

#include "patterns/pattern.hpp"
#include "program/assembler.hpp"
#include "program/paced_kernel.hpp"

namespace npe::detail::patterns {

struct KernelPlan {
  std::string costs;  ///< The prefix of its entries in the kernel costs.
  Noc noc = Noc::noc0;
  std::string proc = "BRISC";
  /// The entry that says over how many cycles the cores' starts are spread.
  std::string start_spread = "launch.spread";
  bool timed = true;
  int chip = 0;
};

/// What the patterns have in common.
class BenchWriter {
 public:
  BenchWriter(const PatternSpec& pattern, const device::System& system,
              const program::KernelCosts& costs);

  /// The spec's square of cores, or the full grid, column by column.
  std::vector<Core> cores() const { return cores(spec.grid); }
  std::vector<Core> cores(int side) const;
  Core grid() const;
  Core full_grid() const;

  /// Runs `body(kernel, index)` on each core, inside the benchmark's timer.
  void on_each(const std::vector<Core>& cores, const KernelPlan& plan,
               const std::function<void(program::PacedKernel&, std::size_t)>& body);

  /// An entry of the kernel costs, which calibration then knows this benchmark to depend on.
  double cost(const std::string& name, double otherwise);

  Benchmark finish(bool combined);

  const PatternSpec& spec;
  program::Assembler assembler;

 private:
  const program::KernelCosts& costs_;
  Benchmark benchmark_;
  std::size_t kernel_count_ = 0;
};

Benchmark build_l1_pattern(BenchWriter& bench);
Benchmark build_multicast_scheme(BenchWriter& bench);
Benchmark build_dram_pattern(BenchWriter& bench);
Benchmark build_paged_pattern(BenchWriter& bench);
Benchmark build_batched_pattern(BenchWriter& bench);
Benchmark build_synthetic_traffic(BenchWriter& bench);
Benchmark build_collective(BenchWriter& bench);
Benchmark build_fabric_test(BenchWriter& bench);

/// The device with its chips arranged as the spec asks.
device::System collective_system(device::Device device, const PatternSpec& spec);
device::System fabric_test_system(device::Device device, const PatternSpec& spec);
/// The device's own mesh, or the squarest one of the spec's chips.
device::ChipMesh mesh_for(const device::Device& device, const PatternSpec& spec);
/// Throws InputError unless the device has the links and Ethernet channels for `mesh`.
void check_links(const device::Device& device, const device::ChipMesh& mesh);

}  // namespace npe::detail::patterns
