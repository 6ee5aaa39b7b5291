#pragma once

#include "npe/result.hpp"
#include "patterns/pattern.hpp"

namespace npe::detail::analysis {

/// One run of a pattern. docs/benchmarks.md defines the figures.
struct BenchPoint {
  OpResult result;
  double cycles = 0;
  double bytes_per_cycle = 0;
  double latency_cycles = 0;
  // Only of open-loop traffic.
  std::optional<double> accepted_load = std::nullopt;
  std::optional<double> p99_latency_cycles = std::nullopt;
  std::optional<bool> saturated = std::nullopt;
  std::optional<std::array<double, 2>> cycles_range = std::nullopt;  ///< Where multicasts back off.
};

BenchPoint run_pattern(const patterns::PatternSpec& spec, const device::Device& device,
                       const program::KernelCosts& costs, Model model, const Control& control);

}  // namespace npe::detail::analysis
