#pragma once

#include "ops/change.hpp"
#include "ops/conv/stick_shards.hpp"

// A convolution is a product of matrices. The first has a row for each stick of the output, which
// holds that stick's window. Each core makes its shard in blocks of rows, and each block in slices
// of the window. Where cores share the channels, each slice takes a turn from each of them.
namespace npe::detail::ops {

/// In tiles.
struct ConvBlocks {
  std::int64_t act_block_h_ntiles = 1;
  std::int64_t act_block_w_ntiles = 1;
  std::int64_t out_subblock_h_ntiles = 1;
  std::int64_t out_subblock_w_ntiles = 1;
  NPE_FIELDS(act_block_h_ntiles, act_block_w_ntiles, out_subblock_h_ntiles, out_subblock_w_ntiles)
};

struct ConvOptions {
  bool enable_act_double_buffer = false;
  bool enable_weights_double_buffer = false;
  bool enable_activation_reuse = false;
  bool full_inner_dim = false;
  bool config_tensors_in_dram = false;
  std::optional<bool> force_split_reader = std::nullopt;
  NPE_FIELDS(enable_act_double_buffer, enable_weights_double_buffer, enable_activation_reuse,
             full_inner_dim, config_tensors_in_dram, force_split_reader)
};

/// The keys of Change::config that a convolution takes.
inline std::vector<std::string_view> conv_config_keys() {
  return {"act_block_h_override", "enable_act_double_buffer", "enable_weights_double_buffer",
          "full_inner_dim", "reallocate_halo_output"};
}

/// Of a ConvOptions, or of ttnn's Conv2dConfig.
template <class Options>
void change_conv_buffers(const Change& change, Options& options) {
  const auto take = [&](std::string_view key, bool& field) {
    field = config_value(change, key).value_or(field ? 1 : 0) != 0;
  };
  take("enable_act_double_buffer", options.enable_act_double_buffer);
  take("enable_weights_double_buffer", options.enable_weights_double_buffer);
  take("full_inner_dim", options.full_inner_dim);
}

/// The blocks and buffers that the search tries, each with `change`.
inline void add_conv_blockings(Change change, std::vector<Candidate>& found) {
  for (const auto& [height, doubles] :
       {std::pair(0, 1), {256, 1}, {128, 1}, {64, 1}, {32, 1}, {32, 0}}) {
    change.config["act_block_h_override"] = height;
    change.config["enable_act_double_buffer"] = change.config["enable_weights_double_buffer"] =
        doubles;
    // Moving the halo up only serves to make room.
    if (change.config_kind) change.config["reallocate_halo_output"] = height == 0 ? 0 : 1;
    found.push_back({change});
  }
}

struct ConvPlan {
  SlidingWindow window;
  ConvOptions options;
  TensorSpec input;  ///< After its halo.
  TensorSpec output;
  DataType weight_type = DataType::bfloat16;
  bool has_bias = false;
  /// A 1D convolution with a group for each channel and no bias, which has its own compute kernel.
  /// ttnn runs every other grouped convolution as a dense one, with zeros among the weights.
  bool is_elementwise = false;
  bool fp32_dest_acc = false;
  bool packer_l1_acc = false;
  const device::Device* device = nullptr;
  /// When ttnn only estimates the use of L1, it counts on a multicast even for one core.
  bool is_estimate = false;
  ConvBlocks blocks = {};  // NOLINT(readability-redundant-member-init)

  Sharding sharding() const { return input.memory.sharding; }
  std::int64_t height_tiles() const { return output.memory.shard_height / kTileSide; }
  std::int64_t width_tiles() const { return output.memory.shard_width / kTileSide; }
  std::int64_t block_count() const { return height_tiles() / blocks.act_block_h_ntiles; }
  std::int64_t slices() const;
  std::int64_t turns() const { return channel_cores(input.memory); }
  /// Whether the cores multicast their activations to each other.
  bool shares_activations() const {
    return turns() > 1 || channel_cores(output.memory) > 1 ||
           (is_estimate && sharding() != Sharding::height);
  }
  /// Whether the weights are read for the first block only.
  bool keeps_weights() const { return sharding() == Sharding::height; }
  /// Whether the gathered rows lie in the buffer that later takes the tilized ones.
  bool overlaps_buffers() const {
    return sharding() == Sharding::block && input.type == output.type && shares_activations();
  }
  /// Whether one read takes a whole row of the window.
  bool joins_taps() const;
  /// The elements of one stick's window that a slice holds, before they are padded to tiles.
  std::int64_t slice_elements() const;
  /// A block's rows of tiles that each of the two readers gathers.
  std::array<std::int64_t, 2> reader_rows() const;
  /// Of the buffer into which a reader with that many rows gathers.
  std::int64_t gathered_tiles(std::int64_t rows) const;
  std::int64_t weight_rows() const;  ///< Of tiles, in one turn.
  std::int64_t weight_slots() const;
  bool accumulates_in_l1() const;
  DataType partial_type() const;
  std::int64_t buffer_bytes() const;

  /// As ttnn does, from the config's `act_block_h_override` and `act_block_w_div`.
  void choose_blocks(std::int64_t most_height, std::int64_t width_divisor);
  /// Throws InputError if the blocks and the shards do not go together.
  void check() const;
};

bool is_elementwise_conv(const SlidingWindow& window, std::int64_t in_channels,
                         std::int64_t out_channels, std::int64_t groups, bool has_bias);

/// The output's shards, which may lie on more or fewer cores of `grid` than the input's.
MemoryConfig conv_output_memory(const MemoryConfig& input, const SlidingWindow& window,
                                std::int64_t out_channels, Core grid);

/// ttnn's compute config for a convolution whose caller gives none.
void choose_conv_compute(DeviceOp& op, DataType weight_type);

void lower_conv(KernelSet& kernels, const ConvPlan& plan);

}  // namespace npe::detail::ops
