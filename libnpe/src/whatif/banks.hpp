#pragma once

#include <map>

#include "whatif/edited_steps.hpp"
#include "whatif/placement.hpp"

// Changes that suit cores to the DRAM banks that they use.
namespace npe::detail::whatif {

/// Makes the `rank`-th processor begin its selected pages at its `rank`-th bank, so that cores do
/// not all go to one bank at once. It visits the same pages, in a rotated order.
void stagger_banks(EditedSteps& steps, std::size_t rank, const device::Device& device);

/// For each core that reads mostly from one bank, the tile of that bank, and the reads' NoC.
std::map<Coord, std::pair<device::TileId, Noc>> find_own_banks(const program::Program& program);

/// Gives each such core the worker that its data reaches by the shortest free way.
Moves moves_beside_banks(const program::Program& program);

}  // namespace npe::detail::whatif
