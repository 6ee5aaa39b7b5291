#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// Kernels that take a page at a time, with a barrier after each.
struct ByPage {
  double tile_cycles = 0;  ///< Without any, there is no compute kernel.
  CoreOrder order = CoreOrder::by_rows;
  bool awaits_each_write = false;

  void lower(KernelSet& kernels) const;
};

/// For one tile to pass through the compute kernel, with the op's functions.
inline double tile_pass_cycles(KernelSet& kernels) {
  return kernels.cost.pass(kernels.inputs[0].type, kernels.output().type) +
         kernels.cost.vector_work();
}

}  // namespace npe::detail::ops
