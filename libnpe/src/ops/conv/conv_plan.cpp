#include "ops/conv/conv_plan.hpp"

#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

// ttnn decides on a second reader from its own rough estimate of a step, with these figures. They
// only steer that choice, and no time of ours depends on them.
struct ReaderEstimate {
  struct Rate {
    double lowest_gbps;
    double highest_gbps;
    double highest_from_bytes;

    double ns_for(std::int64_t bytes, std::int64_t call_bytes) const {
      constexpr double kFewestBytes = 16;
      const double share =
          (as_real(call_bytes) - kFewestBytes) / (highest_from_bytes - kFewestBytes);
      return as_real(bytes) / std::lerp(lowest_gbps, highest_gbps, std::clamp(share, 0.0, 1.0));
    }
  };
  double clock_ghz;
  Rate local;
  Rate dram;
  Rate multicast;
  // From bfloat16 and then float32, to bfloat16, bfloat8_b and float32, without and with fp32 sums.
  std::array<double, 12> tilize_cycles;
};
constexpr ReaderEstimate kWormholeEstimate{1.0,
                                           {0.868, 27.84, 1024},
                                           {0.436, 28.411, 2048},
                                           {0.318, 25.345, 65536},  // NOLINT(*-std-numbers)
                                           {61, 68, 40, 43, 92, 117, 74, 74, 74, 70, 107, 128}};
constexpr ReaderEstimate kBlackholeEstimate{1.35,
                                            {1.124, 80.48, 4096},
                                            {0.671, 80.885, 2048},
                                            {0.182, 57.677, 65536},
                                            {72, 72, 60, 60, 105, 128, 132, 80, 132, 77, 132, 132}};

bool second_reader_pays(const ConvPlan& plan) {
  const ReaderEstimate& rates =
      plan.device->arch == "blackhole" ? kBlackholeEstimate : kWormholeEstimate;
  const auto [height, width, subblock_height, subblock_width] = plan.blocks;
  const std::int64_t row_bytes = plan.input.page_bytes() * plan.window.kernel_size[1];
  const double gathering =
      rates.clock_ghz * rates.local.ns_for(height * kTileSide * row_bytes,
                                           plan.joins_taps() ? row_bytes : plan.input.page_bytes());
  const std::int64_t tile = tile_bytes(plan.weight_type);
  const std::int64_t bytes = tile * width * plan.width_tiles();
  const double weights =
      rates.clock_ghz * (rates.dram.ns_for(bytes, tile) + rates.multicast.ns_for(bytes, bytes));
  const int narrow_output = is_block_float(plan.output.type) ? 2 : 0;
  const int entry = (plan.input.type == DataType::float32 ? 6 : 0) +
                    (plan.output.type == DataType::float32 ? 4 : narrow_output) +
                    (plan.fp32_dest_acc ? 1 : 0);
  const double tilizing = as_real(height * width) * rates.tilize_cycles[entry];
  return (gathering / 2) + std::max(weights, tilizing) < std::max(gathering + tilizing, weights);
}

// The largest that fits the registers. One of several rows must be as wide as the block.
std::pair<std::int64_t, std::int64_t> conv_subblock(std::int64_t height, std::int64_t width,
                                                    std::int64_t most_tiles) {
  if (width > most_tiles) return {1, divisors_of(width, most_tiles).front()};
  return {divisors_of(height, most_tiles / width).front(), width};
}

}  // namespace

bool ConvPlan::joins_taps() const {
  if (window.dilation[1] > 1 || sharding() == Sharding::width) return false;
  return !is_elementwise ||
         (sharding() == Sharding::height && input.memory.shard_width % kTileSide == 0 &&
          as_real(input.page_bytes() * window.kernel_size[1]) <=
              device->constants.max_packet_bytes);
}

std::int64_t ConvPlan::slices() const {
  if (sharding() == Sharding::width) {
    return divide_up(input.memory.shard_width * window.taps(),
                     blocks.act_block_w_ntiles * kTileSide);
  }
  if (is_elementwise) return joins_taps() ? 1 : window.taps();
  const bool is_whole =
      sharding() == Sharding::height ? options.enable_activation_reuse : options.full_inner_dim;
  return is_whole ? 1 : window.kernel_size[0];
}

std::int64_t ConvPlan::slice_elements() const {
  return input.memory.shard_width * window.taps() / slices();
}

std::array<std::int64_t, 2> ConvPlan::reader_rows() const {
  const std::int64_t rows = blocks.act_block_h_ntiles;
  if (sharding() == Sharding::width || is_elementwise || rows == 1) return {rows, 0};
  const bool splits = options.force_split_reader.value_or(sharding() == Sharding::block ||
                                                          options.enable_activation_reuse ||
                                                          second_reader_pays(*this));
  return {splits ? rows - (rows / 2) : rows, splits ? rows / 2 : 0};
}

// With reuse, the buffer holds one row of the image, and slides on by a row of the window.
std::int64_t ConvPlan::gathered_tiles(std::int64_t rows) const {
  const std::int64_t width = blocks.act_block_w_ntiles;
  const std::int64_t slots = options.enable_act_double_buffer ? 2 : 1;
  if (sharding() == Sharding::width) return rows > 0 ? 2 * width : 0;
  if (!options.enable_activation_reuse || rows == 0) return slots * rows * width;
  const std::int64_t strips = divide_up(window.output_side(1), kTileSide);
  const std::int64_t spare = (strips * kTileSide) - window.output_side(1);
  const std::int64_t slide = divide_up(rows, strips) * input.page_bytes() * window.kernel_size[1] *
                             (1 + (spare * window.kernel_size[0]));
  return (strips * width) + divide_up(slide, tile_bytes(input.type));
}

std::int64_t ConvPlan::weight_rows() const {
  if (!is_elementwise) return blocks.act_block_w_ntiles;
  return blocks.act_block_h_ntiles * window.taps() / slices();
}

std::int64_t ConvPlan::weight_slots() const {
  if (keeps_weights() && (block_count() > 1 || options.enable_activation_reuse)) return slices();
  return options.enable_weights_double_buffer ? 2 : 1;
}

bool ConvPlan::accumulates_in_l1() const {
  return packer_l1_acc && slices() * turns() > (has_bias ? 1 : 2);
}

DataType ConvPlan::partial_type() const {
  if (!accumulates_in_l1()) return output.type;
  return fp32_dest_acc ? DataType::float32 : DataType::bfloat16;
}

std::int64_t ConvPlan::buffer_bytes() const {
  constexpr std::int64_t kScratchBytes = 64;
  const std::int64_t block_bytes =
      blocks.act_block_h_ntiles * blocks.act_block_w_ntiles * tile_bytes(output.type);
  const std::int64_t weight_tiles =
      width_tiles() * ((weight_slots() * weight_rows()) + (has_bias ? 1 : 0));
  std::int64_t bytes = kScratchBytes + block_bytes + (weight_tiles * tile_bytes(weight_type));
  // Partial sums wait in the output, if they have its type and its layout.
  if (!is_elementwise && (!output.is_tiled || partial_type() != output.type))
    bytes += height_tiles() * width_tiles() * tile_bytes(partial_type());
  if (shares_activations()) bytes += (options.enable_act_double_buffer ? 2 : 1) * block_bytes;
  for (const std::int64_t rows : reader_rows())
    bytes += overlaps_buffers() ? 0 : gathered_tiles(rows) * tile_bytes(input.type);
  return bytes + (options.config_tensors_in_dram ? 2 * output.memory.shard_height : 0);
}

void ConvPlan::choose_blocks(std::int64_t most_height, std::int64_t width_divisor) {
  const std::int64_t height = most_height > 0
                                  ? divisors_of(height_tiles(), most_height / kTileSide).front()
                                  : height_tiles();
  const auto [rows, columns] = conv_subblock(height, width_tiles(), fp32_dest_acc ? 4 : 8);
  const std::int64_t elements = sharding() == Sharding::width
                                    ? input.memory.shard_width * window.taps() / width_divisor
                                    : slice_elements();
  blocks = {height, std::max<std::int64_t>(1, divide_up(elements, kTileSide)), rows, columns};
}

void ConvPlan::check() const {
  require(input.is_in_shards_of_l1() && !input.is_tiled,
          "the input must be a halo: row-major, and sharded in L1");
  require(output.is_in_shards_of_l1() && output.memory.sharding == sharding() &&
              output.memory.by_columns == input.memory.by_columns &&
              stick_cores(output.memory) == stick_cores(input.memory) &&
              output.memory.bounds().first == input.memory.bounds().first,
          "the input and the output must be sharded alike in L1");
  require(output.memory.shard_height % kTileSide == 0 && output.memory.shard_width % kTileSide == 0,
          "the output's shards must be made of whole tiles");
  require(input.memory.shard_height >= window.taps(), "the input's shards hold no whole window");
  const auto [height, width, rows, columns] = blocks;
  require(std::min({height, width, rows, columns}) > 0 && height_tiles() % height == 0 &&
              height % rows == 0 && width_tiles() % columns == 0,
          "subblocks must divide the blocks, and those the output's shards");
  require(width == divide_up(slice_elements(), kTileSide),
          "act_block_w_ntiles does not fit the window and the input's shards");
  require(sharding() != Sharding::width || input.memory.shard_width % (slices() * kTileSide) == 0,
          "a width-sharded convolution needs whole tiles of channels in each block");
  if (!options.enable_activation_reuse) return;
  require(sharding() == Sharding::height && window.stride == HeightWidth{1, 1} &&
              window.dilation == HeightWidth{1, 1},
          "activation reuse needs height sharding, and a stride and a dilation of 1");
  require(height > divide_up(window.output_side(1), kTileSide) && reader_rows()[1] > 0,
          "activation reuse needs two readers, and a block that is longer than the output is wide");
}

bool is_elementwise_conv(const SlidingWindow& window, std::int64_t in_channels,
                         std::int64_t out_channels, std::int64_t groups, bool has_bias) {
  return groups == in_channels && groups == out_channels && !has_bias &&
         window.kernel_size[0] == 1 && window.input_hw[0] == 1;
}

MemoryConfig conv_output_memory(const MemoryConfig& input, const SlidingWindow& window,
                                std::int64_t out_channels, Core grid) {
  MemoryConfig cores = input;
  if (input.sharding != Sharding::height) {
    const std::int64_t across = input.by_columns ? grid.row : grid.column;
    const std::int64_t most = input.sharding == Sharding::width ? area(grid) : across;
    cores = on_cores(input.sharding, stick_cores(input),
                     busy_cores(divide_up(out_channels, kTileSide), most), grid, input.by_columns);
  }
  return with_shards(cores, window.output_sticks(), out_channels, kTileSide, kTileSide);
}

void choose_conv_compute(DeviceOp& op, DataType weight_type) {
  const Settings& settings = op.call.settings;
  op.fp32_dest_acc = settings.fp32_dest_acc.value_or(op.inputs[0].type == DataType::float32 &&
                                                     weight_type == DataType::float32);
  op.packer_l1_acc = settings.packer_l1_acc.value_or(false);
  op.dst_full_sync = false;  // ttnn does not hand it on to the kernel.
  // Nor does it hand on `math_approx_mode`, so only an activation's own parameter counts.
  op.approximates = std::ranges::any_of(settings.activations, [](const std::string& name) {
    return name == "gelu(1)" || name == "sigmoid(4, 1)";
  });
}

}  // namespace npe::detail::ops
