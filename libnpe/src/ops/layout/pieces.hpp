#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// Kernels that copy each piece of the output from one of the inputs.
struct Pieces {
  std::size_t dim = 0;  ///< Along which the inputs follow each other.
  Shape start;          ///< Of the output, within them.

  void lower(KernelSet& kernels) const;
};

}  // namespace npe::detail::ops
