// ttnn.max_pool2d and ttnn.avg_pool2d, with their own arguments. They have no kernels: ttnn runs
// them as a halo and prim_pool2d, with whatever sharding and slicing those need.

#include "ops/change.hpp"
#include "ops/conv/dram_slices.hpp"
#include "ops/definition.hpp"
#include "ops/may_free_input.hpp"
#include "ops/pool/pool_plan.hpp"

namespace npe::detail::ops {
namespace {

MemoryConfig pool_cores(const PoolPlan& plan, Sharding sharding, Core grid, bool is_in_tiled,
                        std::int64_t in_channel_step) {
  return CoreRequest{.sharding = sharding,
                     .grid = grid,
                     .output_sticks = plan.window.output_sticks(),
                     .in_channels = plan.channels,
                     .out_channels = plan.channels,
                     .in_channel_step = in_channel_step,
                     .pads_channels = false,
                     .stick_step = plan.is_out_tiled ? kTileSide : 1,
                     .channel_step = is_in_tiled || plan.is_out_tiled ? kTileSide : kTileSide / 2}
      .cores();
}

// ttnn's estimate of the circular buffers, among which it counts the outputs.
std::int64_t pool_l1_bytes(const PoolPlan& plan, const MemoryConfig& output) {
  const std::int64_t elements = output.shard_height * output.shard_width;
  const std::int64_t index_bytes = plan.return_indices ? tile_bytes(plan.index_type()) : 0;
  return plan.buffer_bytes(output) +
         (elements * (tile_bytes(plan.output_type) + index_bytes) / (kTileSide * kTileSide));
}

// Those of the sharding that needs the least of L1.
MemoryConfig best_pool_cores(const PoolPlan& plan, Core grid, bool is_in_tiled) {
  std::vector<MemoryConfig> choices;
  for (const Sharding sharding : {Sharding::height, Sharding::width, Sharding::block})
    choices.push_back(pool_cores(plan, sharding, grid, is_in_tiled, kTileSide));
  return std::ranges::min(choices, {}, [&](const MemoryConfig& cores) {
    return pool_l1_bytes(plan, with_shards(cores, plan.window.output_sticks(), plan.channels,
                                           kTileSide, kTileSide / 2));
  });
}

MemoryConfig pool_input_memory(const PoolPlan& plan, std::optional<Sharding> sharding, Core grid,
                               bool is_in_tiled) {
  const std::int64_t step = is_in_tiled ? kTileSide : kAlignedChannels;
  return with_shards(sharding ? pool_cores(plan, *sharding, grid, is_in_tiled, step)
                              : best_pool_cores(plan, grid, is_in_tiled),
                     plan.window.input_sticks(), plan.channels, is_in_tiled ? kTileSide : 1, step);
}

// The most of the halo's need and the pooling's, as ttnn estimates them for a slice.
std::int64_t pool_slice_bytes(const PoolPlan& plan, const TensorSpec& input) {
  const TensorSpec halo = haloed(input, plan.window, plan.is_out_tiled);
  const std::int64_t strips = input.is_tiled ? 4 * kTileSide : 0;
  MemoryConfig output = input.memory;
  output.shard_height =
      round_up(plan.window.output_sticks() / plan.window.batch_size / stick_cores(output),
               plan.is_out_tiled ? kTileSide : 1);
  return halo.l1_bytes(1) +
         std::max((input.memory.shard_height + 2 + strips) * halo.page_bytes(),
                  pool_l1_bytes(plan, output) + (output.shard_height * halo.page_bytes()));
}

}  // namespace

struct Pool2d : Definition<Pool2d>, MayFreeInput {
  std::int64_t batch_size = 0;
  std::int64_t input_h = 0;
  std::int64_t input_w = 0;
  std::int64_t channels = 0;
  HeightWidth kernel_size = {};
  HeightWidth stride = {};
  Shape padding = {0, 0};
  HeightWidth dilation = {1, 1};
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<std::int64_t> divisor_override;
  std::optional<DramSliceConfig> dram_slice_config;
  std::optional<Sharding> applied_shard_scheme;
  bool deallocate_input = false;
  bool reallocate_halo_output = true;
  bool return_indices = false;
  std::string output_layout = "row_major";
  bool config_tensor_in_dram = false;
  std::optional<std::int64_t> l1_small_size;
  NPE_FIELDS(batch_size, input_h, input_w, channels, kernel_size, stride, padding, dilation,
             ceil_mode, count_include_pad, divisor_override, dram_slice_config,
             applied_shard_scheme, deallocate_input, reallocate_halo_output, return_indices,
             output_layout, config_tensor_in_dram, l1_small_size)

  static Signature describe() {
    return {.functions = {"max_pool2d", "avg_pool2d"},
            .op_codes = {},
            .positional = {"batch_size", "input_h", "input_w", "channels", "kernel_size", "stride",
                           "padding", "dilation", "ceil_mode"},
            .family = "conv",
            .config_keys = {"reallocate_halo_output"}};
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    const SlidingWindow window = plan(op).window;
    require(input.batches() * input.side(1) == window.input_sticks() && channels > 0 &&
                input.side(0) >= channels,
            "the input must be [batch_size, input_h, input_w, channels], or that flattened to "
            "[1, 1, pixels, channels]");
    SlidingWindow given;
    given.set_padding(padding);
    require(std::max(given.padding[0], given.padding[1]) <= kernel_size[0] / 2 &&
                given.padding[2] <= kernel_size[1] / 2,
            "the padding must be at most half of the kernel");
    require(applied_shard_scheme != Sharding::interleaved,
            "applied_shard_scheme must be height, width or block");
    require(!input.is_sharded() || (!applied_shard_scheme && !input.memory.by_columns),
            "a sharded input must have row-major orientation, and takes no applied_shard_scheme");
    return results_of(expand(op));
  }

  void choose(DeviceOp& op) override {
    const std::vector<TensorSpec> results = results_of(expand(op));
    for (std::size_t i = 0; i < results.size(); ++i) op.outputs[i] = {results[i]};
    op.inputs[0].memory = own_input(op).memory;
  }

  std::vector<Op> parts(const DeviceOp& op) const override { return expand(op).calls; }

  void change(const Change& change, const DeviceOp& before, Op& after) override {
    const auto moves = config_value(change, "reallocate_halo_output");
    if (!moves) Attributes::change(change, before, after);
    reallocate_halo_output = moves.value_or(reallocate_halo_output ? 1 : 0) != 0;
    if (after.inputs[0].memory.is_l1) dram_slice_config.reset();
    if (after.inputs[0].is_sharded()) applied_shard_scheme.reset();
  }

  std::vector<Candidate> candidates(const DeviceOp& /*op*/, const Freedom& freedom) const override {
    const std::map<std::string, double> config{{"reallocate_halo_output", 0}};
    std::vector<Candidate> found{{{.config = config}}};
    for (const MemoryConfig& input : freedom.offered) {
      if (freedom.moves_tensors && input.sharding == Sharding::height)
        found.push_back(
            {{.config = config, .memories = {{"0", memory_name(input)}, {"out", "auto"}}}});
    }
    return found;
  }

  bool frees_input() const override { return deallocate_input; }

  void lower(KernelSet& kernels) const override { kernels.refuse("as one device op"); }

 private:
  static std::vector<TensorSpec> results_of(ImageChain chain) {
    chain.others.insert(chain.others.begin(), chain.tensor);
    return chain.others;
  }

  PoolPlan plan(const DeviceOp& op) const {
    SlidingWindow window{batch_size, {input_h, input_w}, kernel_size, stride, {}, dilation};
    window.set_padding(padding);
    window.check();
    const std::array given = window.padding;
    if (ceil_mode) window.pad_for_partial_windows();
    const bool averages = op.function == "avg_pool2d";
    const bool counts_fewer =
        window.padding != given || (!count_include_pad && std::ranges::max(given) > 0);
    return {.window = window,
            .channels = channels,
            .averages = averages,
            .has_varying_divisor = averages && !divisor_override && counts_fewer,
            .return_indices = return_indices,
            .is_out_tiled = position_among(output_layout, {"tile", "row_major"}) == 0,
            .config_tensor_in_dram = config_tensor_in_dram,
            .output_type = asked_output(op).dtype.value_or(DataType::bfloat16)};
  }

  // Shards that are left open are those that ttnn would make.
  TensorSpec own_input(const DeviceOp& op) const {
    TensorSpec input = op.inputs[0];
    if (op.call.inputs[0].lacks_shards() && input.memory.is_l1)
      input.memory = pool_input_memory(plan(op), input.memory.sharding, op.grid, input.is_tiled);
    return input;
  }

  void in_l1(ImageChain& chain, const DeviceOp& op, const PoolPlan& own, bool is_slice) const {
    const bool frees_input = is_slice || deallocate_input || !chain.tensor.memory.is_l1;
    if (!chain.tensor.is_sharded()) {
      chain.flatten();
      chain.to_memory(pool_input_memory(own, applied_shard_scheme, op.grid, chain.tensor.is_tiled));
    }
    chain.halo(own.window, own.is_out_tiled, own.averages, config_tensor_in_dram);
    if (frees_input && (is_slice || reallocate_halo_output)) chain.close_gap();
    chain.run("prim_pool2d",
              {{"window", json_of(own.window)},
               {"channels", channels},
               {"averages", own.averages},
               {"has_varying_divisor", own.has_varying_divisor},
               {"return_indices", return_indices},
               {"is_out_tiled", own.is_out_tiled},
               {"config_tensor_in_dram", config_tensor_in_dram}},
              {own.output_type});
  }

  // Returns false if the input needs no slices.
  bool through_dram(ImageChain& chain, const DeviceOp& op, const PoolPlan& whole) const {
    const TensorSpec input = chain.tensor;
    const Sharding sharding =
        applied_shard_scheme.value_or(best_pool_cores(whole, op.grid, input.is_tiled).sharding);
    const auto plan_of = [&](const WindowSlice& slice) {
      PoolPlan own = whole;
      own.window = slice.window;
      // ttnn leaves the left padding out of this sum.
      if (whole.is_out_tiled && slice.spare_columns() > 0) {
        own.window.padding[3] = ((slice.output_size[1] + slice.spare_columns() - 1) * stride[1]) +
                                own.window.span(1) - own.window.input_hw[1];
      }
      return own;
    };
    const auto memory_of = [&](const WindowSlice& slice) {
      return pool_input_memory(plan_of(slice), sharding, op.grid, input.is_tiled);
    };
    const DramSlicing slicing{
        whole.window,
        {{batch_size, whole.window.output_side(0), whole.window.output_side(1), channels},
         whole.output_type,
         whole.is_out_tiled},
        memory_of,
        [&](const WindowSlice& slice) {
          return pool_slice_bytes(plan_of(slice),
                                  {input.shape, input.type, input.is_tiled, memory_of(slice)});
        },
        [&](const WindowSlice& slice) { in_l1(chain, op, plan_of(slice), true); }};
    const DramSliceConfig slices =
        slicing.completed(dram_slice_config, op, l1_small_size.value_or(kUsualL1SmallBytes));
    if (slices.num_slices == 1) return false;
    chain.reshape({batch_size, input_h, input_w, channels});
    slicing.add_slices(chain, slices);
    return true;
  }

  bool is_global_average(const PoolPlan& own, const TensorSpec& input) const {
    return own.averages && kernel_size == own.window.input_hw && !applied_shard_scheme &&
           std::ranges::max(own.window.padding) == 0 && dilation == HeightWidth{1, 1} &&
           input.height() % batch_size == 0 &&
           (!is_block_float(input.type) || own.window.taps() % kTileSide == 0);
  }

  // An average over whole images is a scaled sum over their sticks.
  void sum_images(ImageChain& chain, const DeviceOp& op, const PoolPlan& own) const {
    const MemoryConfig asked = asked_output(op).memory.value_or(chain.tensor.memory);
    const MemoryConfig interleaved{.is_l1 = asked.is_l1};
    chain.to_memory(interleaved);
    if (own.window.taps() % kTileSide != 0) chain.to_layout(false);
    chain.reshape({batch_size, 1, own.window.taps(), channels});
    chain.run("mean", {{"dim", 2}, {"keepdim", true}}, {{}, interleaved});
    chain.reshape({1, 1, batch_size, channels});
    chain.to_layout(own.is_out_tiled);
  }

  ImageChain expand(const DeviceOp& op) const {
    const PoolPlan own = plan(op);
    ImageChain chain(op);
    chain.tensor = own_input(op);
    if (is_global_average(own, chain.tensor)) {
      sum_images(chain, op, own);
      return chain;
    }
    const bool may_slice =
        !chain.tensor.memory.is_l1 && !return_indices &&
        (!dram_slice_config || dram_slice_config->slice_type != SliceType::l1_full);
    if (may_slice && through_dram(chain, op, own)) return chain;
    in_l1(chain, op, own, false);
    // The indices follow the values into the memory that the caller asks for.
    std::vector<TensorSpec> results = results_of(chain);
    for (TensorSpec& result : results) {
      chain.tensor = result;
      chain.place_in(asked_output(op).memory);
      result = chain.tensor;
    }
    chain.tensor = results[0];
    chain.others.assign(results.begin() + 1, results.end());
    return chain;
  }
};

template std::shared_ptr<const Attributes> defaults_of<Pool2d>();

}  // namespace npe::detail::ops
