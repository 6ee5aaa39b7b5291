// What ttnn's host code makes of a call of conv2d: the sharding, the blocking and the device ops.

#include "ops/conv/conv_call.hpp"

#include <numeric>
#include <utility>

#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

// ttnn's estimate for one way of sharding.
struct ConvL1Need {
  std::int64_t cores = 0;
  std::int64_t halo_bytes = 0;  // While the halo is made.
  std::int64_t conv_bytes = 0;
};

class ConvExpansion {
 public:
  ConvExpansion(const DeviceOp& op, const ConvCall& call)
      : chain(op),
        op_(op),
        call_(call),
        input_(chain.tensor),
        config_(call.config),
        weight_type_(config_.weights_dtype.value_or(op.inputs[1].type)),
        output_type_(asked_output(op).dtype.value_or(op.inputs[0].type)),
        has_bias_(op.inputs.size() > 2),
        is_matmul_(is_matmul()) {
    if (config_.enable_activation_reuse)
      config_.enable_act_double_buffer = config_.enable_weights_double_buffer = false;
    TensorSpec& input = chain.tensor;
    if (!op.call.inputs[0].lacks_shards() || !input.memory.is_l1) return;
    const Sharding sharding = input.memory.sharding;
    const std::int64_t step = channel_step(sharding, input.is_tiled);
    input.memory = input_shards(best_cores(sharding, call.window.output_sticks(), step),
                                input.height(), input.side(0), input.is_tiled, step);
  }

  void expand() {
    const bool stays_in_l1 =
        call_.slices ? call_.slices->slice_type == SliceType::l1_full : chain.tensor.memory.is_l1;
    if (folds()) {
      fold();
      require(stays_in_l1 || !is_matmul_ || !config_.shard_layout,
              "there is no model for folding an input in DRAM with a shard_layout, where ttnn "
              "mostly misshapes the weights; set slice_config to l1_full");
    }

    if (!stays_in_l1 && !is_matmul_) return through_dram();
    in_l1(call_.window);
    chain.place_in(asked_output(op_).memory);
  }

  ImageChain chain;

 private:
  bool is_matmul() const {
    const SlidingWindow& window = call_.window;
    return window.kernel_size == HeightWidth{1, 1} && window.stride == HeightWidth{1, 1} &&
           window.dilation == HeightWidth{1, 1} && std::ranges::max(window.padding) == 0 &&
           config_.shard_layout != Sharding::width;
  }

  bool folds() const {
    const SlidingWindow& window = call_.window;
    const TensorSpec& input = chain.tensor;
    const bool is_padded = std::ranges::max(window.padding) > 0;
    const bool suits_it = window.stride == window.kernel_size &&
                          window.dilation == HeightWidth{1, 1} &&
                          window.padded_side(0) % window.stride[0] == 0 &&
                          window.padded_side(1) % window.stride[1] == 0 &&
                          (input.memory.sharding == Sharding::height ||
                           (!input.memory.is_l1 && (!input.is_tiled || !is_padded)));
    return window.stride != HeightWidth{1, 1} &&
           config_.enable_kernel_stride_folding.value_or(suits_it);
  }

  // What is left is a convolution without stride or padding, of images with more channels.
  void fold() {
    SlidingWindow& window = call_.window;
    require(
        call_.groups == 1 && window.dilation == HeightWidth{1, 1} &&
            config_.shard_layout != Sharding::width,
        "there is no model for folding a convolution with groups, dilation or width sharding; set "
        "enable_kernel_stride_folding to false");
    require(window.stride[0] <= window.kernel_size[0] && window.stride[1] <= window.kernel_size[1],
            "conv_config: to be folded, a stride must be at most the kernel's size");
    chain.fold(window);
    for (const std::size_t side : {0, 1}) {
      window.input_hw[side] = window.padded_side(side) / window.stride[side];
      window.kernel_size[side] = divide_up(window.kernel_size[side], window.stride[side]);
      call_.in_channels *= std::exchange(window.stride[side], 1);
    }
    window.padding = {};
    input_ = chain.tensor;
    is_matmul_ = is_matmul();
  }

  bool is_elementwise(const SlidingWindow& window) const {
    return is_elementwise_conv(window, call_.in_channels, call_.out_channels, call_.groups,
                               has_bias_);
  }

  // What a shard's width must be a multiple of.
  std::int64_t channel_step(Sharding sharding, bool is_tiled) const {
    return is_matmul_ || is_tiled || sharding == Sharding::width ? kTileSide : kAlignedChannels;
  }
  std::int64_t channel_step(const TensorSpec& input) const {
    const std::int64_t least = channel_step(input.memory.sharding, input.is_tiled);
    const std::int64_t own = std::gcd(input.memory.shard_width, kTileSide);
    if (!input.is_sharded()) return least;
    return own < least ? kTileSide : own;
  }

  MemoryConfig best_cores(Sharding sharding, std::int64_t outputs, std::int64_t step,
                          bool follows_blocks = true) const {
    const std::int64_t block = follows_blocks ? config_.act_block_h_override / kTileSide : 0;
    return CoreRequest{.sharding = sharding,
                       .grid = op_.grid,
                       .output_sticks = outputs,
                       .in_channels = call_.in_channels,
                       .out_channels = call_.out_channels,
                       .in_channel_step = step,
                       .by_columns = config_.transpose_shards,
                       .pads_channels = !is_matmul_,
                       .block_steps = std::max<std::int64_t>(1, block)}
        .cores();
  }

  static MemoryConfig input_shards(const MemoryConfig& cores, std::int64_t sticks,
                                   std::int64_t channels, bool is_tiled, std::int64_t step) {
    const bool takes_any_height = cores.sharding == Sharding::width && !is_tiled;
    return with_shards(cores, sticks, channels, takes_any_height ? 1 : kTileSide, step);
  }

  MemoryConfig given_cores(Sharding sharding) const {
    require(!config_.core_grid.empty(), "conv_config: to override the sharding needs a core_grid");
    MemoryConfig memory{.is_l1 = true,
                        .sharding = sharding,
                        .by_columns = sharding == Sharding::block && config_.transpose_shards};
    const auto at = [](std::int64_t value) {
      return static_cast<int>(std::clamp<std::int64_t>(value, -1, kWidestGrid));
    };
    for (const auto [x0, y0, x1, y1] : config_.core_grid)
      memory.cores.push_back({{at(x0), at(y0)}, {at(x1), at(y1)}});
    TensorSpec{{1}, DataType::bfloat16, false, memory}.check();
    return memory;
  }

  // `input` is sharded, and `outputs` are the sticks that its cores make.
  ConvPlan plan_for(const TensorSpec& input, const SlidingWindow& window,
                    std::int64_t outputs) const {
    Core grid = op_.grid;
    if (config_.override_output_sharding_config) {
      require(input.memory.sharding == Sharding::block,
              "conv_config: only block sharding can override the output's cores");
      grid = given_cores(Sharding::block).bounds().size();
    }
    const MemoryConfig cores =
        is_matmul_ ? input.memory
                   : conv_output_memory(input.memory, window, call_.out_channels, grid);
    const bool is_float32 = input.type == DataType::float32 && weight_type_ == DataType::float32;
    ConvPlan plan{
        .window = window,
        .options = {config_.enable_act_double_buffer, config_.enable_weights_double_buffer,
                    config_.enable_activation_reuse, config_.full_inner_dim,
                    config_.config_tensors_in_dram, config_.force_split_reader},
        .input = haloed(input, window, true),
        .output = {{1, 1, outputs, call_.out_channels},
                   output_type_,
                   config_.output_layout == "tile",
                   with_shards(cores, outputs, call_.out_channels, kTileSide, kTileSide)},
        .weight_type = weight_type_,
        .has_bias = has_bias_,
        .is_elementwise = is_elementwise(window),
        .fp32_dest_acc = op_.call.settings.fp32_dest_acc.value_or(is_float32),
        .packer_l1_acc = op_.call.settings.packer_l1_acc.value_or(false),
        .device = &op_.device};
    plan.choose_blocks(config_.act_block_h_override, config_.act_block_w_div);
    return plan;
  }

  ConvL1Need l1_need(const MemoryConfig& memory, const SlidingWindow& window,
                     std::int64_t outputs) const {
    TensorSpec input = input_;
    input.memory = memory;
    const TensorSpec halo = haloed(input, window, true);
    const std::int64_t halo_bytes = halo.l1_bytes(1);
    // The buffers are sized for the input's own layout, even where a slice of it is untilized.
    input.memory =
        with_shards(memory, 1, call_.in_channels, 1, channel_step(memory.sharding, input.is_tiled));
    ConvPlan plan = plan_for(input, window, outputs);
    plan.is_estimate = true;
    const std::int64_t input_bytes =
        memory.shard_height * halo.page_bytes() / (input.type == DataType::bfloat8_b ? 2 : 1);
    return {std::max(memory.core_count(), plan.output.memory.core_count()),
            input_bytes + halo_bytes,
            halo_bytes + plan.buffer_bytes() +
                (plan.height_tiles() * plan.width_tiles() * tile_bytes(output_type_))};
  }

  // The one that needs the least of L1.
  Sharding best_sharding(const SlidingWindow& window, std::int64_t outputs) const {
    if (is_elementwise(window)) return Sharding::height;
    Sharding best = Sharding::height;
    std::int64_t least = INT64_MAX;
    for (const Sharding sharding : {Sharding::height, Sharding::block, Sharding::width}) {
      const bool is_tiled = input_.is_tiled;
      const std::int64_t step = channel_step(sharding, is_tiled);
      const ConvL1Need need =
          l1_need(input_shards(best_cores(sharding, outputs, step), window.input_sticks(),
                               call_.in_channels, is_tiled, step),
                  window, outputs);
      if (need.conv_bytes >= least || (sharding == Sharding::block && need.cores < op_.grid.column))
        continue;
      best = sharding;
      least = need.conv_bytes;
    }
    return best;
  }

  bool needs_new_shards(const TensorSpec& input) const {
    const MemoryConfig& memory = input.memory;
    if (!input.is_sharded() || (memory.by_columns && memory.sharding != Sharding::block) ||
        memory.shard_width % channel_step(input) != 0)
      return true;
    const bool pads_blocks = memory.sharding == Sharding::block &&
                             call_.in_channels != channel_cores(memory) * memory.shard_width;
    return is_matmul_ && (pads_blocks || memory.shard_height % kTileSide != 0);
  }

  // None if the input stays as it is.
  std::optional<MemoryConfig> new_shards(const SlidingWindow& window) const {
    const TensorSpec& input = chain.tensor;
    const bool must = needs_new_shards(input);
    if (!must && !config_.reshard_if_not_optimal && !config_.override_sharding_config)
      return std::nullopt;
    const std::int64_t outputs = window.output_sticks();
    Sharding sharding = config_.shard_layout.value_or(Sharding::interleaved);
    if (must && is_matmul_ && input.memory.sharding == Sharding::block) sharding = Sharding::block;
    require(sharding != Sharding::interleaved || !input.is_sharded(),
            "conv_config: to shard this input anew, ttnn needs a shard_layout");
    if (sharding == Sharding::interleaved) sharding = best_sharding(window, outputs);
    const MemoryConfig cores = config_.override_sharding_config
                                   ? given_cores(sharding)
                                   : best_cores(sharding, outputs, channel_step(input));
    if (!must && cores.sharding == input.memory.sharding && cores.cores == input.memory.cores &&
        cores.by_columns == input.memory.by_columns)
      return std::nullopt;
    return input_shards(cores, input.batches() * input.side(1), input.side(0), input.is_tiled,
                        channel_step(sharding, input.is_tiled));
  }

  // Takes a step that replaces the tensor. Where that frees the caller's, ttnn closes the gap.
  template <class Step>
  void replace_tensor(const Step& step) {
    const bool frees = config_.deallocate_activation && chain.tensor.memory.is_l1;
    step();
    if (frees) chain.close_gap();
  }

  // Returns whether the tensor is now a copy of ttnn's own.
  bool shard_input(const SlidingWindow& window) {
    // A matmul that is left to itself takes its input where it is.
    const bool stays = is_matmul_ && !chain.tensor.is_sharded() && !config_.shard_layout;
    const std::optional<MemoryConfig> shards = stays ? std::nullopt : new_shards(window);
    chain.flatten();
    if (!shards) return false;
    if (is_matmul_ && !chain.tensor.is_tiled && shards->sharding != Sharding::height)
      replace_tensor([&] { chain.to_layout(true); });
    replace_tensor([&] { chain.place_in(shards); });
    return true;
  }

  // The weights and the bias are prepared once, on the host, and then lie in DRAM.
  void add_with_weights(Op call, std::int64_t weight_rows, std::int64_t weight_columns) {
    call.inputs.push_back({{{1, 1, weight_rows, weight_columns}, weight_type_}});
    if (has_bias_) call.inputs.push_back({{{1, 1, 1, weight_columns}, weight_type_}});
    const Settings& given = op_.call.settings;
    const bool is_float32 =
        op_.inputs[0].type == DataType::float32 && weight_type_ == DataType::float32;
    call.settings.fidelity = given.fidelity.value_or(Fidelity::hifi4);
    call.settings.fp32_dest_acc = given.fp32_dest_acc.value_or(is_float32);
    call.settings.packer_l1_acc = given.packer_l1_acc.value_or(false);
    call.settings.activations = given.activations;
    if (config_.activation) call.settings.activations.push_back(*config_.activation);
    chain.run(std::move(call));
  }

  void add_matmul(const SlidingWindow& window) {
    chain.to_layout(true);
    Json keys = Json::object();
    OutputChoice output{output_type_};
    if (chain.tensor.is_sharded()) {
      const ConvPlan plan = plan_for(chain.tensor, window, window.output_sticks());
      const Shape part{plan.height_tiles(), plan.width_tiles()};
      output.memory = plan.output.memory;
      keys["config"] = {{"kind", plan.sharding() == Sharding::height ? "1d" : "2d"},
                        {"grid", json_of(plan.output.memory.bounds().size())},
                        {"in0_block_w", plan.blocks.act_block_w_ntiles},
                        {"per_core_m", part[0]},
                        {"per_core_n", part[1]},
                        {"out_block", part},
                        {"out_subblock", Shape{plan.blocks.out_subblock_h_ntiles,
                                               plan.blocks.out_subblock_w_ntiles}},
                        {"transpose_mcast", plan.output.memory.by_columns},
                        {"fuse_batch", true}};
    }
    add_with_weights(chain.next("linear", keys, output), chain.tensor.side(0), call_.out_channels);
  }

  void in_l1(const SlidingWindow& window) {
    const bool frees_input = shard_input(window) || config_.deallocate_activation;
    if (is_matmul_) return add_matmul(window);
    const ConvPlan plan = plan_for(chain.tensor, window, window.output_sticks());
    require(plan.sharding() != Sharding::width || config_.act_block_h_override == 0 ||
                plan.output.memory.shard_height % config_.act_block_h_override == 0,
            "conv_config: in shards by width, act_block_h_override must divide the output's padded "
            "height");
    // Each core of these already has whole images, with nothing to add.
    const bool skips_halo = plan.sharding() == Sharding::width && !chain.tensor.is_tiled &&
                            std::ranges::max(window.padding) == 0;
    if (!skips_halo) {
      chain.halo(window, true, true, config_.config_tensors_in_dram);
      if (frees_input && config_.reallocate_halo_output) chain.close_gap();
    }
    const Json keys{{"window", json_of(window)},
                    {"in_channels", call_.in_channels},
                    {"out_channels", call_.out_channels},
                    {"groups", call_.groups},
                    {"untilize_out", !plan.output.is_tiled},
                    {"block_config", json_of(plan.blocks)},
                    {"options", json_of(plan.options)}};
    add_with_weights(chain.next("prim_conv2d", keys, {output_type_, plan.output.memory}),
                     plan.turns() * plan.slices() * plan.weight_rows() * kTileSide,
                     plan.output.memory.shard_width * channel_cores(plan.output.memory));
  }

  // A slice of a tiled output is padded to the width of whole tiles.
  SlidingWindow window_of(const WindowSlice& slice) const {
    SlidingWindow window = slice.window;
    if (call_.config.output_layout == "tile" && !slice.is_whole)
      window.padding[3] += slice.spare_columns() * window.stride[1];
    return window;
  }

  MemoryConfig slice_shards(const WindowSlice& slice) const {
    const std::int64_t outputs = window_of(slice).output_sticks();
    SlidingWindow estimated = slice.window;
    estimated.padding = call_.window.padding;
    const Sharding sharding =
        config_.shard_layout ? *config_.shard_layout : best_sharding(estimated, outputs);
    const bool is_tiled = input_.is_tiled;
    const std::int64_t step = channel_step(sharding, is_tiled && slice.is_whole);
    return input_shards(best_cores(sharding, outputs, step, false), slice.window.input_sticks(),
                        call_.in_channels, is_tiled, step);
  }

  void run_slice(const SlidingWindow& window) {
    config_.deallocate_activation = config_.reallocate_halo_output = true;
    config_.output_layout = "tile";
    // The first slice settles the sharding of the rest.
    if (!config_.shard_layout && chain.tensor.is_sharded())
      config_.shard_layout = chain.tensor.memory.sharding;
    in_l1(window);
  }

  void through_dram() {
    const SlidingWindow& window = call_.window;
    require(chain.tensor.memory == MemoryConfig{},
            "slice_config: only an input that is interleaved in DRAM can be sliced");
    require(!config_.override_output_sharding_config,
            "conv_config: the output's cores can be overridden only in L1");
    const DramSlicing slicing{
        window,
        {{window.batch_size, window.output_side(0), window.output_side(1), call_.out_channels},
         output_type_,
         config_.output_layout == "tile"},
        [&](const WindowSlice& slice) { return slice_shards(slice); },
        [&](const WindowSlice& slice) {
          const SlidingWindow own = window_of(slice);
          const ConvL1Need need = l1_need(slice_shards(slice), own, own.output_sticks());
          return std::max(need.halo_bytes, need.conv_bytes);
        },
        [&](const WindowSlice& slice) { run_slice(window_of(slice)); }};
    slicing.output.check();
    const DramSliceConfig slices = slicing.completed(call_.slices, op_, call_.l1_small_bytes);
    chain.reshape({window.batch_size, window.input_hw[0], window.input_hw[1], call_.in_channels});
    if (slices.num_slices == 1) {
      run_slice(window);
      chain.to_memory({});
    } else {
      slicing.add_slices(chain, slices);
    }
    chain.flatten();
  }

  const DeviceOp& op_;
  ConvCall call_;
  TensorSpec input_;
  Conv2dConfig config_;  // As ttnn amends it on the way.
  DataType weight_type_;
  DataType output_type_;
  bool has_bias_;
  bool is_matmul_;
};

}  // namespace

TensorSpec conv_input(const DeviceOp& op, const ConvCall& call) {
  return ConvExpansion(op, call).chain.tensor;
}

ImageChain expand_conv(const DeviceOp& op, const ConvCall& call) {
  ConvExpansion expansion(op, call);
  expansion.expand();
  return std::move(expansion.chain);
}

}  // namespace npe::detail::ops
