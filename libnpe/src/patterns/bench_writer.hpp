#pragma once

#include <functional>
#include <string>
#include <vector>

#include "patterns/pattern.hpp"
#include "program/assembler.hpp"
#include "program/paced_kernel.hpp"

namespace npe::detail {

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
  BenchWriter(const PatternSpec& pattern, const System& system, const KernelCosts& costs);

  /// The spec's square of cores, or the full grid, column by column.
  std::vector<Core> cores() const;
  Core grid() const;
  Core full_grid() const;

  /// Runs `body(kernel, index)` on each core, inside the benchmark's timer.
  void on_each(const std::vector<Core>& cores, const KernelPlan& plan,
               const std::function<void(PacedKernel&, std::size_t)>& body);

  /// An entry of the kernel costs, which calibration then knows this benchmark to depend on.
  double cost(const std::string& name, double otherwise);

  Benchmark finish(bool combined);

  const PatternSpec& spec;
  Assembler assembler;

 private:
  const KernelCosts& costs_;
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
System collective_system(Device device, const PatternSpec& spec);
System fabric_test_system(Device device, const PatternSpec& spec);
/// The device's own mesh, or the squarest one of the spec's chips.
ChipMesh mesh_for(const Device& device, const PatternSpec& spec);
/// Throws InputError unless the device has the links and Ethernet channels for `mesh`.
void check_links(const Device& device, const ChipMesh& mesh);

}  // namespace npe::detail
