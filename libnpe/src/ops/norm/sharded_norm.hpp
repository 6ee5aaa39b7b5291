#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// The kernels of a layer norm or an RMS norm whose input is sharded in L1.
void lower_sharded_norm(KernelSet& kernels);

}  // namespace npe::detail::ops
