#pragma once

#include "whatif/change.hpp"

namespace npe::detail::whatif {

/// The tile that a unicast to `target` addresses on `noc`: kernels reach a DRAM bank through a
/// different tile on each.
device::TileId target_on(Noc noc, device::TileId target, const device::Device& device);

/// A step holds what its call cost under `before`, and perhaps more. This swaps that part.
void change_call_costs(const program::CallCosts& before, const program::CallCosts& after,
                       program::Step& step);

/// Applies the parts of a change that act on selected transfers.
void edit_transfers(const Change& change, program::Program& program, Warnings& warnings);

}  // namespace npe::detail::whatif
