#pragma once

#include "ops/op.hpp"

// The two joins along the width that need a compute kernel. Each takes a row of tiles at a time.
namespace npe::detail::ops {

/// Whether its tensors suit `retile_rows`: interleaved tiles of plain floats, whose rows fit in L1.
bool can_retile(const Launch& op);
/// The inputs are untilized, the writer puts their rows together, and those are tilized.
void retile_rows(KernelSet& kernels);

bool has_two_tiled_shards(const Launch& op);
/// Both inputs are transposed, the reader puts them together, and that is transposed back.
void join_transposed_shards(KernelSet& kernels);

}  // namespace npe::detail::ops
