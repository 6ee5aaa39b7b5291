// ttnn.conv2d, with its own arguments. It has no kernels: ttnn runs it as a matmul, or as a halo
// and prim_conv2d, with whatever sharding and slicing those need.

#include "ops/change.hpp"
#include "ops/conv/conv_call.hpp"
#include "ops/definition.hpp"
#include "ops/may_free_input.hpp"

namespace npe::detail::ops {

struct Conv2d : Definition<Conv2d>, MayFreeInput {
  std::int64_t in_channels = 0;
  std::int64_t out_channels = 0;
  std::int64_t batch_size = 0;
  std::int64_t input_height = 0;
  std::int64_t input_width = 0;
  HeightWidth kernel_size = {};
  HeightWidth stride = {1, 1};
  Shape padding = {0, 0};
  HeightWidth dilation = {1, 1};
  std::int64_t groups = 1;
  Conv2dConfig conv_config;
  std::optional<DramSliceConfig> slice_config;
  std::optional<std::int64_t> l1_small_size;
  NPE_FIELDS(in_channels, out_channels, batch_size, input_height, input_width, kernel_size, stride,
             padding, dilation, groups, conv_config, slice_config, l1_small_size)

  static Signature describe() {
    return {.functions = {"conv2d"},
            .op_codes = {},
            .inputs = {{"input_tensor"}, {"weight_tensor"}, {"bias_tensor", Parameter::optional}},
            .has_weights = true,
            .takes_activations = true,
            .prepares_weights = true,
            .family = "conv",
            .config_keys = conv_config_keys()};
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    check_tensors(op);
    at_place("conv_config", [&] { check_config(); });
    return {expand_conv(op, call()).tensor};
  }

  void choose(DeviceOp& op) override {
    op.outputs[0] = {expand_conv(op, call()).tensor};
    op.inputs[0].memory = conv_input(op, call()).memory;
    choose_conv_compute(op, conv_config.weights_dtype.value_or(op.inputs[1].type));
  }

  std::vector<Op> parts(const DeviceOp& op) const override { return expand_conv(op, call()).calls; }

  void change(const Change& change, const DeviceOp& before, Op& after) override {
    if (change.core_grid) after.settings.compute_grid = {change.core_grid->x, change.core_grid->y};
    change_conv_buffers(change, conv_config);
    conv_config.act_block_h_override =
        config_value(change, "act_block_h_override").value_or(conv_config.act_block_h_override);
    if (const auto moves = config_value(change, "reallocate_halo_output"))
      conv_config.reallocate_halo_output = *moves != 0;
    if (change.config_kind)
      at_place("config_kind", [&] { run_in_l1(change.config_kind.value_or(""), after.inputs[0]); });
    const auto names = [&](std::string_view name) {
      return std::ranges::count(change.tensors, name) > 0;
    };
    // The weights get their type when they are prepared.
    if (change.dtype && (change.tensors.empty() || names("1") || names("weight_tensor")))
      conv_config.weights_dtype = value_named<DataType>(*change.dtype);
    for (std::size_t i = 1; i < after.inputs.size(); ++i) after.inputs[i] = before.call.inputs[i];
    if (change.memory && (change.tensors.empty() || names("0") || names("input_tensor"))) {
      if (memory_named(*change.memory).is_l1) slice_config.reset();
      if (is_sharding(change)) conv_config.shard_layout = memory_named(*change.memory).sharding;
    }
    if (change.core_grid || is_sharding(change))
      conv_config.override_sharding_config = conv_config.override_output_sharding_config = false;
  }

  // In L1, its output stays in the shards in which it is computed.
  std::vector<Candidate> candidates(const DeviceOp& op, const Freedom& freedom) const override {
    std::vector<Candidate> found;
    if (conv_config.enable_activation_reuse) return found;
    add_conv_blockings({}, found);
    if (!freedom.moves_tensors) return found;
    const MemoryConfig& own = op.inputs[0].memory;
    std::vector<MemoryConfig> inputs = freedom.offered;
    if (std::ranges::count(inputs, own) == 0) inputs.push_back(own);
    for (const MemoryConfig& input : inputs) {
      for (const Sharding sharding : {Sharding::height, Sharding::block, Sharding::width}) {
        // Only an image of few pixels gains from having its channels alone spread.
        if (sharding == Sharding::width && op.output().height() > kMostWideSticks) continue;
        Change change{.config_kind = std::string(name_of(sharding)),
                      .memories = {{"0", memory_name(input)}, {"out", "auto"}}};
        change.config["full_inner_dim"] = sharding == Sharding::block ? 1 : 0;
        add_conv_blockings(change, found);
      }
    }
    return found;
  }

  std::optional<double> flops(const Launch& /*op*/) const override {
    const SlidingWindow window = call().window;
    return 2 * as_real(window.output_sticks()) * as_real(window.taps()) * as_real(in_channels) *
           as_real(out_channels) / as_real(groups);
  }

  bool frees_input() const override { return conv_config.deallocate_activation; }

  void lower(KernelSet& kernels) const override { kernels.refuse("as one device op"); }

 private:
  static constexpr std::int64_t kMostWideSticks = 256;

  void run_in_l1(std::string_view sharding, const TensorSpec& input) {
    conv_config.shard_layout = value_named<Sharding>(sharding);
    conv_config.reshard_if_not_optimal =
        input.is_sharded() && conv_config.shard_layout != input.memory.sharding;
    conv_config.override_sharding_config = conv_config.override_output_sharding_config = false;
    conv_config.core_grid.clear();
    slice_config.emplace();
  }

  ConvCall call() const {
    SlidingWindow window{batch_size, {input_height, input_width}, kernel_size, stride, {},
                         dilation};
    window.set_padding(padding);
    window.replicates = conv_config.padding_mode == "replicate";
    window.check();
    return {window,
            in_channels,
            out_channels,
            groups,
            conv_config,
            slice_config,
            l1_small_size.value_or(kUsualL1SmallBytes)};
  }

  void check_tensors(const DeviceOp& op) const {
    constexpr double kMostProducts = 1e17;
    constexpr double kMostWeights = 1e11;
    const SlidingWindow window = call().window;
    require(std::min({in_channels, out_channels, groups}) > 0 && in_channels % groups == 0 &&
                out_channels % groups == 0,
            "in_channels and out_channels must be given, and be multiples of groups");
    const double weights = as_real(window.taps()) * as_real(round_up(in_channels, kTileSide)) *
                           as_real(round_up(out_channels, kTileSide));
    require(weights <= kMostWeights && weights * as_real(window.output_sticks()) <= kMostProducts,
            "the convolution is too large for any chip");
    const TensorSpec& input = op.inputs[0];
    require(input.shape.size() == 4 && input.batches() * input.side(1) == window.input_sticks() &&
                input.side(0) >= in_channels,
            "the input must be [batch_size, input_height, input_width, in_channels], or that "
            "flattened to [1, 1, pixels, in_channels]");
    require(input.type < DataType::int32, "the input must be of floats");
    const TensorSpec& given = op.inputs[1];
    const bool is_prepared =
        given.is_tiled && given.batches() == 1 && given.side(0) >= out_channels;
    require(is_prepared || given.shape == Shape{out_channels, in_channels / groups, kernel_size[0],
                                                kernel_size[1]},
            "the weights must be [out_channels, in_channels / groups, kernel height, kernel "
            "width], or be prepared");
    require(op.inputs.size() < 3 || op.inputs[2].side(0) >= out_channels,
            "the bias must have a value for each of out_channels");
  }

  void check_config() {
    Conv2dConfig& config = conv_config;
    const auto settle = [](std::string& word, const std::vector<std::string_view>& known) {
      word = known[position_among(word, known)];
    };
    settle(config.output_layout, {"tile", "row_major"});
    settle(config.padding_mode, {"zeros", "replicate"});
    require(config.act_block_h_override >= 0 && config.act_block_h_override % kTileSide == 0,
            "act_block_h_override must be a multiple of 32");
    require(config.act_block_w_div > 0, "act_block_w_div must be at least 1");
    require(config.shard_layout != Sharding::interleaved,
            "shard_layout must be height, width or block");
    require(!config.override_sharding_config || config.shard_layout.has_value(),
            "to override the sharding needs a shard_layout");
  }
};

template std::shared_ptr<const Attributes> defaults_of<Conv2d>();

}  // namespace npe::detail::ops
