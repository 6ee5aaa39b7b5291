#pragma once

#include "kernels/spread_traffic.hpp"
#include "ops/matmul/config.hpp"

namespace npe::detail::ops {

struct WeighedConfig {
  MatmulConfig config;
  double likely_cycles = 0;
  std::int64_t buffer_bytes = 0;
  MemoryConfig output;
};

/// The likeliest configs of these kinds that ttnn takes for the op's tensors as they lie, and some
/// that need less of L1. A sharded output gets the shards that each config computes.
std::vector<WeighedConfig> likely_configs(const DeviceOp& op, std::span<const MatmulKind> kinds,
                                          const kernels::SpreadTraffic& traffic);

}  // namespace npe::detail::ops
