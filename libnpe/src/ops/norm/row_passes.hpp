#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// Kernels that pass over each row of tiles several times: first as its blocks arrive, then once
/// for each input, and last as they leave.
struct RowPasses {
  std::size_t further_passes = 0;
  double row_cycles = 0;
  double tile_cycles = 0;       ///< On the vector engine.
  bool has_weights = false;     ///< Inputs of another shape than the first are read once.
  bool works_in_shards = true;  ///< Otherwise it moves a sharded tensor's tiles as any other's.

  void lower(KernelSet& kernels) const;
};

/// A row's compute config is what it prints, and not today's default.
void keep_reported_precision(ReportedCall& call);
/// Throws InputError for a type that these kernels do not take.
void check_row_type(const Launch& op);

}  // namespace npe::detail::ops
