#pragma once

#include "ops/conv/stick_shards.hpp"
#include "ops/pool/stick_reduction.hpp"

namespace npe::detail::ops {

/// What the sizes of a pooling's buffers and shards follow from.
struct PoolPlan {
  SlidingWindow window;
  std::int64_t channels = 1;
  bool averages = false;
  bool has_varying_divisor = false;  ///< Windows at the edge count fewer pixels.
  bool return_indices = false;
  bool is_out_tiled = false;
  bool config_tensor_in_dram = false;
  DataType output_type = DataType::bfloat16;

  /// Without its steps, for an input on those cores.
  StickReduction reduction(const MemoryConfig& cores) const;
  DataType index_type() const;
  /// The output lies on the input's cores.
  std::vector<TensorSpec> outputs(const MemoryConfig& cores) const;
  /// For an output in those shards.
  std::int64_t buffer_bytes(const MemoryConfig& output) const;
};

}  // namespace npe::detail::ops
