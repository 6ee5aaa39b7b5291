#pragma once

#include <cstdint>
#include <functional>

#include "engine/engine.hpp"
#include "patterns/pattern.hpp"

namespace npe::detail {

/// A benchmark's figures, defined as its kernels' own timers would on silicon.
struct BenchFigures {
  double cycles = 0;
  double bytes_per_cycle = 0;
};

BenchFigures figures_of(const Benchmark& benchmark, const Outcome& outcome);

/// The payload flits of a pattern, without building all of it. A multicast counts once.
std::int64_t flit_count(PatternSpec spec, const Device& device, const KernelCosts& costs);

}  // namespace npe::detail
