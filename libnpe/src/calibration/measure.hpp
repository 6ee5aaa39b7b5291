#pragma once

#include <cstdint>
#include <functional>

#include "engine/engine.hpp"
#include "patterns/pattern.hpp"

namespace npe::detail::calibration {

/// A benchmark's figures, defined as its kernels' own timers would on silicon.
struct BenchFigures {
  double cycles = 0;
  double bytes_per_cycle = 0;
  /// Where multicasts back off, the figures are the median draw's, and this spans all draws.
  std::optional<std::array<double, 2>> cycles_range = std::nullopt;
};

BenchFigures figures_of(const patterns::Benchmark& benchmark, const engine::Outcome& outcome);

/// The device as it was when `spec` was measured.
device::Device measured_device(const patterns::PatternSpec& spec, const device::Device& device,
                               const program::KernelCosts& costs);

/// The time that silicon's measurement of a pattern gives. For a fabric bandwidth test, that is
/// the cycles per packet on the busiest link, once the flow is steady.
double measured_cycles_of(patterns::PatternSpec spec, const device::Device& device,
                          const program::KernelCosts& costs, Model model, const Control& control);

/// The payload flits of a pattern, without building all of it. A multicast counts once.
std::int64_t flit_count(patterns::PatternSpec spec, const device::Device& device,
                        const program::KernelCosts& costs);

}  // namespace npe::detail::calibration
