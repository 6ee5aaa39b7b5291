#pragma once

#include <utility>
#include <vector>

#include "whatif/change.hpp"

// Puts a program's cores elsewhere. Whatever addresses a core follows it. All throw InputError.
namespace npe::detail {

using Moves = std::vector<std::pair<Coord, Coord>>;

/// The workers that a program may use: the live ones, and any line that it shows at work.
std::vector<Coord> usable_workers(const Program& program);

/// On every chip. A core that is in the way takes the place that was left.
/// Returns whether the program uses any core that moved.
bool move_cores(const Moves& moves, Program& program);

Moves remap_moves(Remap remap, const Program& program);

/// Keeps each core's logical position, and deals interleaved pages out over the new banks.
void port_program(const Device& to, Program& program);

}  // namespace npe::detail
