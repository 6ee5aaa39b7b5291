#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// The kernels of the device op `pad`. The input begins at `start` of the output, in elements.
void write_padding(KernelSet& kernels, const Shape& start, bool use_multicore);

}  // namespace npe::detail::ops
