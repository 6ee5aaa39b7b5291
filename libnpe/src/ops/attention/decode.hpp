#pragma once

#include "ops/attention/flash.hpp"

namespace npe::detail::ops {

/// What the kernels of decode attention are built from, besides its tensors.
struct DecodePlan {
  Core grid;
  std::int64_t most_cores_per_head = 1;
  std::int64_t chunk_rows = 0;  ///< In tiles. 0 lets each user's position decide.
  bool approximates = true;
  bool is_causal = true;
  std::int64_t window = 0;  ///< In tokens; 0 for none.
  Shape positions;          ///< Of each user. A negative one is skipped.

  void lower(KernelSet& kernels) const;
};

}  // namespace npe::detail::ops
