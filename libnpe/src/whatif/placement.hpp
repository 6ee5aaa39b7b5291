#pragma once

#include <utility>
#include <vector>

#include "whatif/change.hpp"

// Puts a program's cores elsewhere. Whatever addresses a core follows it. All throw InputError.
namespace npe::detail::whatif {

using Moves = std::vector<std::pair<Coord, Coord>>;

/// Moves the harvested lines and channels to where the live tiles leave room.
void learn_harvesting(const std::set<Coord>& live, program::Program& program);
/// Warns if it uses a line that might be harvested, since no tile of it was seen at work.
void warn_of_unknown_tiles(std::set<Coord> seen, const program::Program& program,
                           Warnings& warnings);

/// The workers that a program may use: the live ones, and any line that it shows at work.
std::vector<Coord> usable_workers(const program::Program& program);

/// On every chip. A core that is in the way takes the place that was left.
/// Returns whether the program uses any core that moved.
bool move_cores(const Moves& moves, program::Program& program);

Moves remap_moves(Remap remap, const program::Program& program);

/// Keeps each core's logical position, and deals interleaved pages out over the new banks.
void port_program(device::Device to, const TilesAtWork& tiles_at_work, program::Program& program);

}  // namespace npe::detail::whatif
