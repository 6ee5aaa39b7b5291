#pragma once

#include "ops/attention/flash.hpp"

namespace npe::detail::ops {

/// What the kernels of prefill attention are built from, besides its tensors.
struct PrefillPlan {
  Core grid;
  FlashStep step;
  bool is_causal = true;
  std::int64_t window = 0;     ///< In tokens; 0 for none.
  std::int64_t first_row = 0;  ///< Of Q within the sequence, in tiles.

  void lower(KernelSet& kernels) const;
};

}  // namespace npe::detail::ops
