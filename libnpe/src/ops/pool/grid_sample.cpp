// Samples images at the points of a grid. For each point, a reader fetches the four sticks around
// it, and the compute kernel weighs them. An interleaved grid is read one stick at a time, and a
// writer sends the results on. A sharded grid and its output stay in their cores.
//
// The grid's values are not known, so its points are taken to be spread evenly within the images.

#include "ops/conv/stick_shards.hpp"
#include "ops/definition.hpp"
#include "ops/pool/stick_reduction.hpp"

namespace npe::detail::ops {

struct GridSample : Definition<GridSample> {
  std::string mode = "bilinear";
  std::string padding_mode = "zeros";
  bool align_corners = false;
  bool use_precomputed_grid = false;
  bool batch_output_channels = false;
  NPE_FIELDS(mode, padding_mode, align_corners, use_precomputed_grid, batch_output_channels)

  static Signature describe() {
    return {
        .functions = {"grid_sample"},
        .op_codes = {{"gridsample", "grid_sample"}},
        .inputs = {{"input_tensor"}, {"grid"}},
        .report_keys = "mode padding_mode align_corners use_precomputed_grid batch_output_channels",
        .has_weights = true,
        .keeps_types = true,
        .family = "conv"};
  }

  void from_report(ReportedCall& call) override {
    call.keep_inputs(2);
    mode = call.attributes["mode"].name();
    align_corners = call.attributes["align_corners"].flag() == true;
    use_precomputed_grid = call.attributes["use_precomputed_grid"].flag() == true;
    batch_output_channels = call.attributes["batch_output_channels"].flag() == true;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    const TensorSpec& grid = op.inputs[1];
    require(position_among(mode, {"bilinear", "nearest"}) == 0,
            "there is no model of the nearest mode");
    require(input.shape.size() == 4 && grid.shape.size() == 4 && input.shape[0] == grid.shape[0],
            "the input and the grid must have four dimensions, and the same batch");
    require(!input.is_tiled && !grid.is_tiled, "the input and the grid must be row-major");
    require(grid.side(0) % point_elements() == 0,
            "the grid's last dimension must be a multiple of 2, or of 6 if it is precomputed");
    TensorSpec output{grid.shape, input.type, false, grid.memory};
    output.shape[3] = input.side(0);
    output.shape[batch_output_channels ? 3 : 2] *= points_per_stick(grid);
    if (grid.is_sharded()) output.memory = memory_beside(grid, output);
    return {output};
  }

  void choose(DeviceOp& op) override {
    op.fp32_dest_acc = op.call.settings.fp32_dest_acc.value_or(false);
    if (op.inputs[1].is_sharded()) op.outputs[0].memory = memory_beside(op.inputs[1], op.output());
  }

  void check(const DeviceOp& op) const override {
    const auto is_float = [](const TensorSpec& one) {
      return one.type == DataType::bfloat16 || one.type == DataType::float32;
    };
    const auto has_whole_sticks = [](const TensorSpec& one) {
      return !one.is_sharded() || one.memory.sharding == Sharding::height;
    };
    require(padding_mode == "zeros", "padding_mode must be zeros");
    require(std::ranges::all_of(op.inputs, is_float) &&
                (!use_precomputed_grid || op.inputs[1].type == DataType::bfloat16),
            "the input and the grid must be of bfloat16 or float32, and a precomputed grid of "
            "bfloat16");
    require(std::ranges::all_of(op.inputs, has_whole_sticks) && has_whole_sticks(op.output()),
            "its tensors can be sharded only by height");
    require(op.inputs[0].side(0) % kTileSide == 0, "the channels must be a multiple of 32");
    require(!batch_output_channels || points_per_stick(op.inputs[1]) > 1,
            "batch_output_channels needs several points in each stick of the grid");
  }

  void lower(KernelSet& kernels) const override {
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& grid = kernels.inputs[1];
    const std::int64_t points = points_per_stick(grid);
    require_room(kernels.op, as_real(points) * as_real(input.page_bytes()));
    if (input.page_columns() > 1 || grid.page_columns() > 1 || kernels.output().page_columns() > 1)
      kernels.refuse("for a tensor whose sticks are cut into shards");
    StickReduction reduction{.channels = input.side(0),
                             .rows = 4,
                             .chunk_tiles = std::min<std::int64_t>(8, kernels.op.register_tiles()),
                             .round_sticks = points};
    reduction.prepare = [&](DataKernel& reader, const Share& /*share*/, std::size_t /*reader*/) {
      reader.fill_zeros(2 * tile_bytes(input.type) *
                        std::min(reduction.chunk_tiles, divide_up(input.side(0), kTileSide)));
    };
    reduction.gather = [&](DataKernel& reader, std::int64_t point, const StickChunk& chunk) {
      gather(kernels, reader, point, chunk);
    };
    if (!use_precomputed_grid) kernels.unmeasured_part = "a grid that is not precomputed";
    Shares shares = grid.is_in_shards_of_l1() ? plan_for_shards(kernels, reduction)
                                              : plan_for_interleaved(kernels, reduction);
    for (Share& share : shares) share = {share.core, share.first * points, share.count * points};
    reduction.lower(kernels, shares);
  }

 private:
  // A precomputed point has its corner and four weights.
  std::int64_t point_elements() const { return use_precomputed_grid ? 6 : 2; }
  std::int64_t points_per_stick(const TensorSpec& grid) const {
    return grid.side(0) / point_elements();
  }

  MemoryConfig memory_beside(const TensorSpec& grid, const TensorSpec& output) const {
    MemoryConfig memory = grid.memory;
    memory.shard_height *= batch_output_channels ? 1 : points_per_stick(grid);
    memory.shard_width = output.side(0);
    return memory;
  }

  Shares plan_for_shards(KernelSet& kernels, StickReduction& reduction) const {
    constexpr std::int64_t kMostChannelsForTwoOnBlackhole = 224;
    const PlacedTensor& input = kernels.inputs[0];
    const bool is_bound_by_readers =
        input.memory.is_l1 &&
        (kernels.op.device.arch != "blackhole" || input.side(0) <= kMostChannelsForTwoOnBlackhole);
    if (use_precomputed_grid && !is_bound_by_readers) reduction.readers.pop_back();
    reduction.round_sticks = std::ssize(reduction.readers);
    return sticks_by_shards(kernels.inputs[1], kernels.inputs[1].height());
  }

  // ttnn sizes the shares column by column, but deals out the grid's sticks row by row.
  Shares plan_for_interleaved(KernelSet& kernels, StickReduction& reduction) const {
    const PlacedTensor& grid = kernels.inputs[1];
    reduction.readers = {{"NCRISC", Noc::noc0}};
    reduction.page_sticks = batch_output_channels ? points_per_stick(grid) : 1;
    reduction.write = [&](DataKernel& writer, std::int64_t page) {
      writer.write(kernels.output(), page);
    };
    Shares shares = kernels::split_evenly(grid.height(), kernels.op.grid, CoreOrder::by_columns);
    const std::int64_t full_columns = std::ssize(shares) / kernels.op.grid.row;
    std::ranges::stable_sort(shares, {}, [&](const Share& share) {
      return std::pair(share.core.column >= full_columns, share.core.row);
    });
    for (std::int64_t first = 0; Share& share : shares)
      share.first = std::exchange(first, first + share.count);
    return shares;
  }

  void gather(KernelSet& kernels, DataKernel& reader, std::int64_t point,
              const StickChunk& chunk) const {
    // The core has no floating-point unit, so each of these is a call of about that length.
    constexpr double kFloatOperationsPerPoint = 20;
    constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& grid = kernels.inputs[1];
    const std::int64_t stick = point / points_per_stick(grid);
    if (chunk.first_channel == 0) {
      if (!grid.is_in_shards_of_l1() && point % points_per_stick(grid) == 0) {
        const auto flit = static_cast<std::int64_t>(kernels.op.device.constants.flit_bytes);
        reader.move(true, grid, stick, 0,
                    round_up(grid.page_bytes(), grid.memory.is_l1 ? 2 * kAlignedChannels : flit));
        reader->read_barrier();
      }
      reader.spend(kernels.cost("sample.point") *
                   (use_precomputed_grid ? 1 : 1 + kFloatOperationsPerPoint));
    }
    const std::int64_t width = input.side(1);
    const std::int64_t pixels = input.side(2) * width;
    const auto corner =
        static_cast<std::int64_t>(static_cast<std::uint64_t>(point + 1) * kGoldenRatio >> 32U);
    const std::int64_t image = stick / (grid.side(2) * grid.side(1));
    for (const std::int64_t offset : {std::int64_t{0}, std::int64_t{1}, width, width + 1}) {
      reader.move(true, input, (image * pixels) + ((corner + offset) % pixels),
                  chunk.first_channel * input.element_bytes(),
                  chunk.channels * input.element_bytes());
    }
  }
};

template std::shared_ptr<const Attributes> defaults_of<GridSample>();

}  // namespace npe::detail::ops
