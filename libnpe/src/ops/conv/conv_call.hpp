#pragma once

#include "ops/conv/conv_plan.hpp"
#include "ops/conv/dram_slices.hpp"

namespace npe::detail::ops {

/// ttnn's, with its defaults.
struct Conv2dConfig {
  std::optional<DataType> weights_dtype;
  std::optional<std::string> activation;
  bool deallocate_activation = false;
  bool reallocate_halo_output = true;
  bool config_tensors_in_dram = false;
  std::int64_t act_block_h_override = 0;
  std::int64_t act_block_w_div = 1;
  bool reshard_if_not_optimal = false;
  bool override_sharding_config = false;
  std::optional<Sharding> shard_layout;
  std::vector<std::array<std::int64_t, 4>> core_grid;  ///< Ranges, as in a memory config.
  bool transpose_shards = false;
  std::string output_layout = "tile";
  bool enable_act_double_buffer = false;
  bool enable_weights_double_buffer = false;
  bool full_inner_dim = false;
  std::optional<bool> enable_kernel_stride_folding;
  bool enable_activation_reuse = false;
  std::optional<bool> force_split_reader;
  bool override_output_sharding_config = false;
  std::string padding_mode = "zeros";
  NPE_FIELDS(weights_dtype, activation, deallocate_activation, reallocate_halo_output,
             config_tensors_in_dram, act_block_h_override, act_block_w_div, reshard_if_not_optimal,
             override_sharding_config, shard_layout, core_grid, transpose_shards, output_layout,
             enable_act_double_buffer, enable_weights_double_buffer, full_inner_dim,
             enable_kernel_stride_folding, enable_activation_reuse, force_split_reader,
             override_output_sharding_config, padding_mode)
};

/// A call of ttnn.conv2d whose arguments have been checked.
struct ConvCall {
  SlidingWindow window;
  std::int64_t in_channels = 1;
  std::int64_t out_channels = 1;
  std::int64_t groups = 1;
  Conv2dConfig config;
  std::optional<DramSliceConfig> slices;
  std::int64_t l1_small_bytes = 0;
};

/// The first input. Where its shards are left open, they are those that ttnn would give it.
TensorSpec conv_input(const DeviceOp& op, const ConvCall& call);
/// The device ops that ttnn launches. Throws InputError where it would refuse one.
ImageChain expand_conv(const DeviceOp& op, const ConvCall& call);

}  // namespace npe::detail::ops
