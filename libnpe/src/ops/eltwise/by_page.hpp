#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// Kernels that take a page at a time, with a barrier after each.
struct ByPage {
  std::vector<Pass> passes;  ///< Over one tile. Without any, there is no compute kernel.
  CoreOrder order = CoreOrder::by_rows;
  /// Kernels that can broadcast first work out their place in each dimension, and await each write.
  bool can_broadcast = false;
  std::int64_t block_in_place = 1;  ///< The tiles that it computes at once, if no page is moved.
  double fill_cycles = 0;           ///< As in a Pipeline.

  void lower(KernelSet& kernels) const;
};

/// Of one tile of each input through the compute kernel, with the op's functions.
inline Pass tile_pass(KernelSet& kernels) {
  const std::vector<PlacedTensor>& inputs = kernels.inputs;
  return {.name = "function",
          .from = inputs[0].type,
          .to = kernels.output().type,
          .depth = std::ssize(inputs),
          .vector_cycles = kernels.cost.vector_work()};
}

}  // namespace npe::detail::ops
