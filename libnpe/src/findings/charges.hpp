#pragma once

#include <cstdint>
#include <vector>

#include "findings/critical_path.hpp"
#include "run/load_grid.hpp"

namespace npe::detail {

enum class Cause : std::uint8_t { link, dram, endpoint, ethernet, issue, latency, compute };

/// Cycles of the critical path, and what they went to.
struct Charge {
  Cause cause = Cause::compute;
  std::uint32_t place = 0;  ///< By cause: a link, a DRAM channel, an Ethernet tile or a processor.
  StepRef step;
  Cycle start = 0;
  Cycle cycles = 0;
};

/// A transfer's time of flight is latency. The rest of it is charged to the busiest thing on its
/// way at that time. The outcome's transfers must be in program order.
std::vector<Charge> charge_path(const Run& run, const std::vector<PathLeg>& path,
                                const LoadGrid& load);

/// The shares of the path, and when and where `bottleneck` bites. There is no advice yet.
Findings summarise_charges(const Run& run, const std::vector<Charge>& charges,
                           const Bottleneck& bottleneck);

}  // namespace npe::detail
