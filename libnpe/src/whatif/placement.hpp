#pragma once

#include <utility>
#include <vector>

#include "whatif/change.hpp"

// Puts a program's cores elsewhere. Whatever addresses a core follows it. All throw InputError.
namespace npe::detail::whatif {

using Moves = std::vector<std::pair<Coord, Coord>>;

/// For a traced program: takes the harvested lines and channels from its whole run.
void learn_harvesting(program::Program& program);
/// Warns if it uses a line that might be harvested, for all that the run shows.
void warn_of_unknown_tiles(const program::Program& program, Warnings& warnings);

/// The workers that a program may use: the live ones, and any line that it shows at work.
std::vector<Coord> usable_workers(const program::Program& program);

/// On every chip. A core that is in the way takes the place that was left.
/// Returns whether the program uses any core that moved.
bool move_cores(const Moves& moves, program::Program& program);

Moves remap_moves(Remap remap, const program::Program& program);

/// Keeps each core's logical position, and deals interleaved pages out over the new banks.
void port_program(device::Device to, program::Program& program);

}  // namespace npe::detail::whatif
