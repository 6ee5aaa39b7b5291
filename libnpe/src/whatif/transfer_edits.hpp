#pragma once

#include "whatif/change.hpp"

namespace npe::detail {

/// The tile that a unicast to `target` addresses on `noc`: kernels reach a DRAM bank through a
/// different tile on each.
TileId target_on(Noc noc, TileId target, const Device& device);

/// A step holds what its call cost under `before`, and perhaps more. This swaps that part.
void change_call_costs(const CallCosts& before, const CallCosts& after, Step& step);

/// Applies the parts of a change that act on selected transfers.
void edit_transfers(const Change& change, Program& program, Warnings& warnings);

}  // namespace npe::detail
