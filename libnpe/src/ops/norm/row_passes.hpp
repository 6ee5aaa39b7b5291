#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// Kernels that pass over each row of tiles several times: first as its blocks arrive, then once
/// for each input, and last as they leave.
struct RowPasses {
  std::size_t further_passes = 0;
  double row_cycles = 0;
  double tile_cycles = 0;    ///< On the vector engine.
  bool has_weights = false;  ///< Inputs of another shape than the first are read once.

  void lower(KernelSet& kernels) const;
};

}  // namespace npe::detail::ops
