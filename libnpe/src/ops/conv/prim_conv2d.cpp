// The device op of a convolution, whose input is a halo and whose weights are prepared.

#include "ops/conv/conv_plan.hpp"
#include "ops/conv/stick_kernels.hpp"
#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"

namespace npe::detail::ops {

struct PrimConv2d : Definition<PrimConv2d> {
  SlidingWindow window;
  std::optional<std::int64_t> in_channels;
  std::optional<std::int64_t> out_channels;
  std::int64_t groups = 1;
  bool untilize_out = false;
  std::optional<ConvBlocks> block_config;
  ConvOptions options;
  NPE_FIELDS(window, in_channels, out_channels, groups, untilize_out, block_config, options)

  static Signature describe() {
    return {
        .functions = {"prim_conv2d"},
        .op_codes = {{"conv2d", "prim_conv2d"}, {"optimizedconvnew", "prim_conv2d"}},
        .inputs = {{"input_tensor"}, {"weight_tensor"}, {"bias_tensor", Parameter::optional}},
        .report_keys =
            "activation fused_activation fuse_relu config_tensors_in_dram enable_act_double_buffer "
            "enable_weights_double_buffer enable_activation_reuse enable_split_reader "
            "force_split_reader full_inner_dim groups has_bias input_tensor_shape output_channels "
            "pre_op_l1_allocation_size_bytes untilize_out use_shallow_conv_variant",
        .has_weights = true,
        .takes_activations = true,
        .family = "conv",
        .config_keys = conv_config_keys()};
  }

  void from_report(ReportedCall& call) override {
    const Printed& printed = call.attributes;
    const auto is_set = [&](std::string_view name) { return printed[name].flag() == true; };
    window = SlidingWindow::of(printed["sliding_window_config"]);
    const Shape image = printed["input_tensor_shape"].integers();
    if (!image.empty()) in_channels = image.back();
    out_channels = printed["output_channels"].integer();
    groups = printed["groups"].integer().value_or(1);
    untilize_out = !call.output.is_tiled;
    const Shape sides = printed["block_config"].integers();
    require(sides.size() == 4, "its block config cannot be read");
    block_config = {sides[0], sides[1], sides[2], sides[3]};
    call.op.outputs[0].shape = call.output.shape;

    require(call.output.is_sharded() && !call.output.lacks_shards(),
            "its memory config has no shards");
    take_window_cores(call, printed["sliding_window_config"], call.output.memory.by_columns, 0);
    // Older releases have no name for a block that holds the whole window.
    const std::int64_t row_elements = call.op.inputs[0].memory.shard_width * window.kernel_size[1];
    options = {
        is_set("enable_act_double_buffer"),
        is_set("enable_weights_double_buffer"),
        is_set("enable_activation_reuse"),
        is_set("full_inner_dim") || sides[1] > divide_up(row_elements, kTileSide),
        is_set("config_tensors_in_dram"),
        printed[printed["enable_split_reader"] ? "enable_split_reader" : "force_split_reader"]
            .flag()};
    std::vector<std::string>& activations = call.op.settings.activations;
    if (activations.empty() && printed["activation"])
      activations.push_back(printed["activation"].name());
    if (call.op.settings.approximate == true && activations == std::vector<std::string>{"gelu"})
      activations = {"gelu(1)"};
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    window.check();
    require(input.is_in_shards_of_l1() && !input.is_tiled && !is_block_float(input.type),
            "the input must be a halo: row-major, and sharded in L1");
    for (const TensorSpec& prepared : std::span(op.inputs).subspan(1)) {
      require(prepared.is_tiled && prepared.batches() == 1 && prepared.type < DataType::int32,
              "the weights and the bias must be prepared: each a tiled matrix of floats");
    }
    const std::int64_t channels = out_channels.value_or(op.inputs[1].side(0));
    out_channels = channels;
    in_channels = in_channels.value_or(input.width());
    require(std::min({channels, in_channels.value_or(1), groups}) > 0,
            "the channels and the groups must be at least 1");
    TensorSpec output{{1, 1, window.output_sticks(), channels},
                      input.type,
                      !untilize_out,
                      conv_output_memory(input.memory, window, channels, op.grid)};
    // Older releases pad its shape.
    output.shape = asked_output(op).shape.value_or(output.shape);
    return {output};
  }

  void choose(DeviceOp& op) override {
    choose_conv_compute(op, op.inputs[1].type);
    choose_untilize(op);
    require(op.output().is_sharded() && op.output().type < DataType::int32,
            "output: it must be of floats, and sharded as the input is");
    // These bound every product of sizes that follows.
    const MemoryConfig& shards = op.output().memory;
    require_room(op, as_real(shards.shard_height) * as_real(shards.shard_width) / 2);
    require_room(op,
                 as_real(op.inputs[0].memory.shard_height) * as_real(op.inputs[0].page_bytes()));
    ConvPlan made = plan(op);
    if (!block_config) made.choose_blocks(0, 1);
    block_config = made.blocks;
    made.check();
  }

  void check(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    require(input.memory.shard_height >= haloed(input, window, true).memory.shard_height,
            "the input's shards are too short to be the halo of this window");
    require(input.memory.shard_width * channel_cores(input.memory) % kAlignedChannels == 0,
            "the input's channels must be padded to a multiple of 8");
    const ConvBlocks blocks = plan(op).blocks;
    require(blocks.out_subblock_h_ntiles * blocks.out_subblock_w_ntiles <= op.register_tiles(),
            "a subblock must fit in the destination registers");
    require(op.call.settings.activations.size() <= 1, "a convolution takes one activation");
  }

  // On other cores, the input is the halo that ttnn would make there.
  void change(const Change& change, const DeviceOp& before, Op& after) override {
    if (!has_config_for(change, signature())) Attributes::change(change, before, after);
    change_conv_buffers(change, options);
    if (untilize_out) after.outputs[0].dtype = before.output().type;
    ConvPlan old = static_cast<const PrimConv2d&>(*before.attributes).plan(before);
    if (const auto height = config_value(change, "act_block_h_override")) {
      require(*height % kTileSide == 0, "act_block_h_override must be a multiple of 32");
      const std::int64_t width = old.blocks.act_block_w_ntiles;
      old.choose_blocks(*height, 1);
      old.blocks.act_block_w_ntiles = width;
      block_config = old.blocks;
    }
    const std::int64_t channels = in_channels.value_or(old.input.width());
    const auto request = changed_cores(change, before, window, channels);
    if (!request) return;
    const bool is_narrow =
        request->sharding == Sharding::height && old.input.memory.shard_width % kTileSide != 0;
    const TensorSpec image{{1, 1, window.input_sticks(), channels},
                           old.input.type,
                           false,
                           with_shards(request->cores(), window.input_sticks(), channels, kTileSide,
                                       is_narrow ? kAlignedChannels : kTileSide)};
    ConvPlan moved = old;
    moved.input = haloed(image, window, true);
    moved.output.memory =
        conv_output_memory(image.memory, window, old.output.side(0), request->grid);
    // Blocks grow no higher than they were, since L1 may not hold more.
    moved.choose_blocks(old.blocks.act_block_h_ntiles * kTileSide, 1);
    block_config = moved.blocks;
    after.inputs[0] = {moved.input, before.inputs[0].name};
    after.outputs[0].memory = moved.output.memory;
    after.outputs[0].shape.reset();
  }

  std::vector<Candidate> candidates(const DeviceOp& op, const Freedom& freedom) const override {
    std::vector<Candidate> found = other_shardings(op, freedom);
    if (!options.enable_activation_reuse) add_conv_blockings({}, found);
    return found;
  }

  std::optional<double> flops(const Launch& /*op*/) const override {
    return 2 * as_real(window.output_sticks()) * as_real(window.taps()) *
           as_real(in_channels.value_or(0)) * as_real(out_channels.value_or(0)) / as_real(groups);
  }

  void lower(KernelSet& kernels) const override { lower_conv(kernels, plan(kernels.op)); }

 private:
  ConvPlan plan(const Launch& op) const {
    const bool has_bias = op.inputs.size() > 2;
    return {.window = window,
            .options = options,
            .input = op.inputs[0],
            .output = op.output(),
            .weight_type = op.inputs[1].type,
            .has_bias = has_bias,
            .is_elementwise = is_elementwise_conv(window, in_channels.value_or(0),
                                                  out_channels.value_or(0), groups, has_bias),
            .fp32_dest_acc = op.fp32_dest_acc,
            .packer_l1_acc = op.packer_l1_acc,
            .device = &op.device,
            .blocks = block_config.value_or(ConvBlocks{})};
  }
};

template std::shared_ptr<const Attributes> defaults_of<PrimConv2d>();

}  // namespace npe::detail::ops
