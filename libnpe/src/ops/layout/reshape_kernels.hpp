#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// The host lists the segments of each output tile in a map in DRAM. A reader fetches that list
/// and each tile that it names, and a writer puts the segments together. Their buffers hold one
/// list and one tile, so they mostly take turns.
void reshape_tiles(KernelSet& kernels);

/// Each kernel reads a row, waits for it, and writes its pieces. Pieces that are not aligned are
/// first gathered in L1. `on_both_processors` needs the longer rows to be a multiple of the
/// shorter.
void reshape_rows(KernelSet& kernels, bool on_both_processors);

}  // namespace npe::detail::ops
