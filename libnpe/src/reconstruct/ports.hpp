#pragma once

#include <map>
#include <vector>

#include "reconstruct/insertions.hpp"

namespace npe::detail::reconstruct {

/// Data that a processor brings to its core, or takes from it, at one go. Times are the trace's.
struct DataBlock {
  std::size_t gap = 0;  ///< The step whose computing may hold a wait for room, or for the data.
  std::size_t end = 0;  ///< The step in front of which the block is handed over.
  std::int64_t bytes = 0;
  Cycle free = 0;           ///< The processor has nothing left to do but wait.
  Cycle asked = 0;          ///< Any wait is over.
  Cycle spare_cycles = 0;   ///< Computing in the gap beyond the loop's own, which may be that wait.
  Cycle done = 0;           ///< At the latest,
  Cycle earliest_done = 0;  ///< and without any congestion.

  // These two are exact, while the others may be estimates. Dependencies that agree with them
  // follow the order of a real run, and so cannot deadlock.
  Cycle began = 0;
  Cycle not_done_before = 0;
};

struct DataPort {
  std::uint32_t processor = 0;
  std::vector<DataBlock> blocks;
  Doubt doubt;  ///< How much earlier or later than they seem its blocks may be done.
  bool first_waits_for_signal = false;  ///< Then its first block's time says nothing of the engine.
  bool sends = false;  ///< Its processor also makes fabric packets, and waits for their routers.
};

/// Inputs are bursts of reads and multicasts, sent or received. Outputs are bursts of writes.
struct CorePorts {
  std::vector<DataPort> inputs;
  std::vector<DataPort> outputs;
  std::vector<std::uint32_t> bystanders;  ///< Processors that move nothing.
  Cycle start = device::kMaxCycles;
};

/// Needs ProcessorEvidence::recorded.
std::map<device::TileId, CorePorts> find_ports(const TracedProgram& traced);

}  // namespace npe::detail::reconstruct
