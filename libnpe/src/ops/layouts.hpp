#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// The shards in L1 that the search tries for a tensor: those that are offered and suit it, and the
/// even ones on `op`'s cores. The latter depend only on the tensor's size, so that ops which share
/// a tensor meet in them.
std::vector<MemoryConfig> shardings_of(const TensorSpec& spec, const Launch& op,
                                       const Freedom& freedom);

/// DRAM and L1, both interleaved.
inline std::vector<MemoryConfig> interleavings() { return {{}, {.is_l1 = true}}; }

template <class Value>
void add_once(std::vector<Value>& list, const Value& value) {
  if (std::ranges::count(list, value) == 0) list.push_back(value);
}

}  // namespace npe::detail::ops
