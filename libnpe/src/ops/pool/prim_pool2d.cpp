// The device op of a pooling, whose input is a halo. Each core reads the windows from itself
// (reader_pool_2d.cpp). To return indices, it sorts each tile of channels on the vector engine
// (compute_mpwi.cpp), and its second kernel copies out the results.

#include "ops/conv/stick_kernels.hpp"
#include "ops/definition.hpp"
#include "ops/pool/pool_plan.hpp"

namespace npe::detail::ops {

struct PrimPool2d : Definition<PrimPool2d> {
  SlidingWindow window;
  std::optional<std::int64_t> channels;
  bool averages = false;
  bool has_varying_divisor = false;
  bool return_indices = false;
  bool is_out_tiled = false;
  bool config_tensor_in_dram = false;
  NPE_FIELDS(window, channels, averages, has_varying_divisor, return_indices, is_out_tiled,
             config_tensor_in_dram)

  static Signature describe() {
    return {.functions = {"prim_pool2d"},
            .op_codes = {{"pool2d", "prim_pool2d"}},
            .report_keys =
                "compute_kernel_config_ count_include_pad_ divisor_override_ memory_config_ "
                "memory_used output_dtype_ output_layout_ pool_type_ return_indices_ "
                "sliding_window_config_ config_tensor_in_dram config_tensor_in_dram_",
            .family = "conv"};
  }

  void from_report(ReportedCall& call) override {
    const Printed& config = attribute_of(call, "sliding_window_config");
    window = SlidingWindow::of(config);
    channels = call.output.side(0);
    averages = attribute_of(call, "pool_type").name().starts_with("avg");
    const bool pads_unevenly =
        window.padding[0] != window.padding[1] || window.padding[2] != window.padding[3];
    has_varying_divisor = averages && !attribute_of(call, "divisor_override") &&
                          (attribute_of(call, "count_include_pad").flag() == false
                               ? std::ranges::max(window.padding) > 0
                               : pads_unevenly);
    return_indices = attribute_of(call, "return_indices").flag() == true;
    is_out_tiled = call.output.is_tiled;
    config_tensor_in_dram = attribute_of(call, "config_tensor_in_dram").flag() == true;
    call.keep_inputs(1);
    take_window_cores(call, config, false, 0);
    require(call.op.inputs[0].is_in_shards_of_l1(), "its input is not sharded in L1");
    call.op.inputs[0].check();
    call.output.memory = plan(call.output.type).outputs(call.op.inputs[0].memory)[0].memory;
    call.op.outputs.resize(return_indices ? 2 : 1);
    call.op.outputs.back().shape = call.output.shape;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    window.check();
    require(input.is_in_shards_of_l1() && !input.is_tiled && input.type == DataType::bfloat16,
            "the input must be a halo: row-major bfloat16, and sharded in L1");
    require(input.memory.shard_height >= window.taps(), "the input's shards hold no whole window");
    channels = channels.value_or(input.width());
    require(channels > 0 && channels <= input.memory.shard_width * channel_cores(input.memory),
            "channels: the input's shards do not hold that many");
    std::vector<TensorSpec> outputs = plan(DataType::bfloat16).outputs(input.memory);
    // Older releases pad its shape.
    for (std::size_t i = 0; i < std::min(outputs.size(), op.call.outputs.size()); ++i)
      outputs[i].shape = op.call.outputs[i].shape.value_or(outputs[i].shape);
    return outputs;
  }

  void choose(DeviceOp& op) override {
    require(op.output().memory == plan(op.output().type).outputs(op.inputs[0].memory)[0].memory,
            "output: its shards follow from the input's and the window");
  }

  void check(const DeviceOp& op) const override {
    require(op.output().type <= DataType::bfloat4_b,
            "the output must be of bfloat16, bfloat8_b or bfloat4_b");
    require(!return_indices || (!averages && !is_out_tiled),
            "only a max pooling with a row-major output can return indices");
  }

  // On other cores, the input is the halo that ttnn would make there.
  void change(const Change& change, const DeviceOp& before, Op& after) override {
    Attributes::change(change, before, after);
    const std::int64_t own_channels = channels.value_or(before.inputs[0].width());
    auto request = changed_cores(change, before, window, own_channels);
    if (!request) return;
    request->pads_channels = false;
    request->stick_step = is_out_tiled ? kTileSide : 1;
    const std::int64_t channel_step = kAlignedChannels;
    const TensorSpec image{
        {1, 1, window.input_sticks(), own_channels},
        DataType::bfloat16,
        false,
        with_shards(request->cores(), window.input_sticks(), own_channels, 1, channel_step)};
    after.inputs[0] = {haloed(image, window, is_out_tiled), before.inputs[0].name};
    for (OutputChoice& output : after.outputs) output = {output.dtype};
  }

  std::vector<Candidate> candidates(const DeviceOp& op, const Freedom& freedom) const override {
    return other_shardings(op, freedom);
  }

  void lower(KernelSet& kernels) const override {
    const PlacedTensor& output = kernels.output();
    const PoolPlan sizes = plan(output.type);
    StickReduction reduction = sizes.reduction(output.memory);
    const Shares shares = sticks_by_shards(output, window.output_sticks());
    require_room(kernels.op, as_real(kernels.inputs[0].l1_bytes(1)));
    if (return_indices) {
      lower_with_indices(kernels, reduction, shares);
    } else {
      reduction.prepare = [&](DataKernel& kernel, const Share& share, std::size_t reader) {
        prepare(kernels, kernel, reduction, share, reader);
      };
      reduction.gather = [&](DataKernel& kernel, std::int64_t /*stick*/, const StickChunk& chunk) {
        gather(kernels, kernel, reduction, chunk);
      };
      reduction.further_cycles = is_out_tiled ? tilize_cycles(kernels) / kTileSide : 0;
      reduction.lower(kernels, shares);
    }
    kernels.buffer_bytes = sizes.buffer_bytes(output.memory);
  }

 private:
  static constexpr std::int64_t kFaceRows = 16;

  PoolPlan plan(DataType output_type) const {
    return {window,       channels.value_or(1),  averages,   has_varying_divisor, return_indices,
            is_out_tiled, config_tensor_in_dram, output_type};
  }

  // After each 32 sticks, the compute kernel turns to tilizing them, and back.
  static double tilize_cycles(KernelSet& kernels) {
    const std::int64_t tiles = kernels.output().shard_page_columns();
    return kernels.cost.cycles_of(
               tilize_pass(tiles, tiles, DataType::bfloat16, kernels.output().type)) +
           (2 * kernels.cost("pass"));
  }

  static void clear_slots(KernelSet& kernels, DataKernel& kernel, const StickReduction& reduction,
                          std::int64_t slots) {
    const std::int64_t tile = tile_bytes(DataType::bfloat16);
    kernel.read_own(slots * reduction.slot_bytes(DataType::bfloat16) / tile, tile,
                    kernels.cost("direct_call"));
    kernel->read_barrier();
  }

  // Rows that no window fills must hold a value that changes no result.
  void prepare(KernelSet& kernels, DataKernel& kernel, const StickReduction& reduction,
               const Share& share, std::size_t reader) const {
    const std::int64_t chunks = divide_up(reduction.rows, reduction.chunk_rows);
    const bool has_spare_rows =
        reduction.rows > kFaceRows && reduction.rows % reduction.chunk_rows != 0 && chunks <= 2;
    if (averages || has_spare_rows || return_indices) {
      kernel.spend(kTileSide * kTileSide / 2.0 * kernels.cost("fill.word"));
      if (!averages || chunks == 1) clear_slots(kernels, kernel, reduction, 2);
    }
    if (!config_tensor_in_dram || reader > 0) return;
    const std::int64_t image_rows =
        divide_up(kernels.output().memory.shard_height, window.output_side(1));
    read_tables(kernels, kernel, share.stride, std::array{4 * (1 + image_rows)});
  }

  // A row of the window is one read, if its sticks are whole tiles wide and fit in the chunk.
  void gather(KernelSet& kernels, DataKernel& kernel, const StickReduction& reduction,
              const StickChunk& chunk) const {
    const std::int64_t taps = window.kernel_size[1];
    const std::int64_t bytes = 2 * chunk.channels;
    const double call = kernels.cost("direct_call");
    const bool is_first = chunk.first_row == 0;
    if (is_first && is_block_float(kernels.output().type) && chunk.channels % kTileSide != 0)
      kernel.fill_zeros(reduction.slot_bytes(DataType::bfloat16));
    if (averages && !is_first && chunk.rows < reduction.chunk_rows)
      clear_slots(kernels, kernel, reduction, 1);
    if (is_first && has_varying_divisor) kernel.spend(kernels.cost("queue"));
    // A window of more than one face leaves rows of its tiles, which are filled for each stick.
    if (reduction.rows > kFaceRows && reduction.rows < reduction.chunk_rows) {
      kernel.spend(as_real((kTileSide - reduction.rows) * round_up(chunk.channels, kTileSide)) / 2 *
                   kernels.cost("fill.word"));
    }
    const bool joins = chunk.channels == kernels.inputs[0].memory.shard_width &&
                       chunk.channels % kTileSide == 0 && window.dilation[1] == 1;
    const std::int64_t whole_rows = std::max<std::int64_t>(
        0, ((chunk.first_row + chunk.rows) / taps) - divide_up(chunk.first_row, taps));
    const std::int64_t joined = joins ? whole_rows : 0;
    kernel.read_own(joined, taps * bytes, call);
    kernel.read_own(chunk.rows - (joined * taps), bytes, call);
  }

  // For each tile of channels, the compute kernel loads the values, their indices and a step. It
  // then advances the indices, sorts, and packs all three.
  void lower_with_indices(KernelSet& kernels, const StickReduction& reduction,
                          const Shares& shares) const {
    constexpr std::int64_t kRowsPerSort = 9;
    const bool is_large = reduction.rows > reduction.chunk_rows;
    const std::int64_t chunks =
        is_large ? window.kernel_size[0] * divide_up(window.kernel_size[1], reduction.chunk_rows)
                 : 1;
    const std::int64_t sorts =
        reduction.rows > kRowsPerSort ? divide_up(kTileSide, kRowsPerSort) : 1;
    const double chunk_cycles = kernels.cost.cycles_of({.name = "sort", .tiles = 3, .block = 3}) +
                                kernels.cost("pass") + kernels.cost.vector("add") +
                                (as_real(sorts) * kernels.cost.vector("maximum"));
    if (sorts > 1) kernels.unmeasured_part = "pooling with indices over more than 9 pixels";
    const std::int64_t tiles = divide_up(reduction.channels, kTileSide);
    const double call = kernels.cost("direct_call");
    kernels.add_circular_buffer("sticks", 2, 0);
    kernels.add_circular_buffer("out", 1, 0);
    const program::Loop sticks = kernels.loop(largest_count(shares));
    for (const Share& share : shares) {
      const double launch = kernels.cost("launch") + kernels.cost("launch.beside_engine");
      DataKernel reader = kernels.data_kernel(share.core, "BRISC", Noc::noc0, launch);
      DataKernel copier = kernels.data_kernel(share.core, "NCRISC", Noc::noc1, launch);
      ComputeKernel compute = kernels.compute(share.core);
      prepare(kernels, reader, reduction, share, 0);
      for (std::int64_t i = 0; i < (share.count > 0 ? sticks.rounds(share.count) * tiles : 0);
           ++i) {
        const std::int64_t own = std::min(kTileSide, reduction.channels - (i % tiles * kTileSide));
        for (std::int64_t chunk = 0; chunk < chunks; ++chunk) {
          reader->reserve("sticks");
          reader.read_own(divide_up(reduction.rows, chunks), 2 * own, call);
          reader->read_barrier();
          reader.push("sticks");
          compute->wait_front("sticks");
          compute.spend(chunk_cycles);
          compute->pop("sticks");
        }
        compute->reserve("out").push("out");
        copier->wait_front("out");
        for (const PlacedTensor& output : kernels.outputs)
          copier.read_own(1, round_up(own, kFaceRows) * output.element_bytes(), call);
        copier->read_barrier();
        copier.pop("out");
      }
    }
  }
};

template std::shared_ptr<const Attributes> defaults_of<PrimPool2d>();

}  // namespace npe::detail::ops
