#pragma once

#include <map>
#include <vector>

#include "engine/engine.hpp"
#include "reconstruct/insertions.hpp"

// Waits for data from another core, in traces that record no semaphores.
namespace npe::detail {

/// When each sender's writes reach the L1 of other cores, in the trace's time: by tile and sender.
using Arrivals = std::map<std::pair<TileId, std::uint32_t>, std::vector<Cycle>>;

/// `probe` is a run of the program as it stands, with details.
Arrivals find_arrivals(const Program& program, const Outcome& probe);

/// Each write of a sender that some processor waits for then raises the sender's semaphore.
void add_arrival_waits(TracedProgram& traced, const Arrivals& arrivals);

}  // namespace npe::detail
