#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// The kernels of the device op `permute` or `transpose`. `order` has the input's dimension behind
/// each of the output's.
void write_permutation(KernelSet& kernels, const Shape& order);

/// Whether ttnn's sharded transposes take the tensor: even shards in L1 that are no blocks.
bool suits_sharded_transpose(const TensorSpec& tensor);

}  // namespace npe::detail::ops
