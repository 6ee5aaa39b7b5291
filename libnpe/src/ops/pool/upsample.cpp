// Enlarges images. By the nearest pixel, an interleaved stick is read once and written to each of
// its places, while a core of a sharded output reads each place's stick from whoever has it. The
// bilinear mode makes a halo first, and then averages four sticks for each one.

#include "ops/conv/image_chain.hpp"
#include "ops/conv/stick_kernels.hpp"
#include "ops/definition.hpp"
#include "ops/pool/stick_reduction.hpp"

namespace npe::detail::ops {

struct Upsample : Definition<Upsample> {
  /// Without it, the output's shape gives the scales, which need not be whole numbers.
  std::optional<HeightWidth> scale_factor;
  std::string mode = "nearest";
  std::optional<SlidingWindow> window;  ///< Only where the input is already a halo.
  NPE_FIELDS(scale_factor, mode, window)

  static Signature describe() {
    return {.functions = {"upsample"},
            .op_codes = {{"upsample", "upsample"}},
            .positional = {"scale_factor"},
            .report_keys =
                "scale_factor_h scale_factor_w scale_factor_h_ scale_factor_w_ mode mode_ "
                "output_mem_config_ compute_kernel_config_",
            .family = "conv"};
  }

  void from_report(ReportedCall& call) override {
    call.keep_inputs(1);
    TensorSpec& input = call.op.inputs[0];
    mode = attribute_of(call, "mode").name();
    call.op.outputs[0].shape = call.output.shape;
    if (mode == "bilinear") {
      const Printed& config = attribute_of(call, "sliding_window_config");
      require(static_cast<bool>(config), "this release's bilinear upsampling has no model");
      window = SlidingWindow::of(config);
      window->scale = scale_factor = window->scale.value_or(HeightWidth{1, 1});
      take_window_cores(call, config, false, 0);
    } else if (call.output.side(2) % input.side(2) == 0 &&
               call.output.side(1) % input.side(1) == 0) {
      scale_factor = {call.output.side(2) / input.side(2), call.output.side(1) / input.side(1)};
      // The config that it prints is the input's, unless the caller gave another.
      take_shards(input, attribute_of(call, "output_mem_config").sharded_memory(), call.cores);
      call.guess_shards(0);
    }
    if (input.is_sharded() && !input.lacks_shards())
      call.output.memory = sharded_output(input, call.output.height());
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    mode = position_among(mode, {"nearest", "bilinear"}) == 0 ? "nearest" : "bilinear";
    require(input.shape.size() == 4, "the input must be [batch, height, width, channels]");
    require(!window || (mode == "bilinear" && window->scale == scale_factor && scale_factor),
            "window: only a bilinear upsampling has one, with the same scale");
    require(scale_factor || (mode == "nearest" && asked_output(op).shape),
            "scale_factor must be given, and for the bilinear mode be whole numbers");
    const SlidingWindow geometry = images(input);
    geometry.check();
    TensorSpec output{
        {geometry.batch_size, geometry.output_side(0), geometry.output_side(1), input.side(0)},
        is_block_float(input.type) ? DataType::bfloat16 : input.type,
        false,
        input.memory};
    if (!scale_factor || window) output.shape = asked_output(op).shape.value_or(output.shape);
    TensorSpec{output.shape}.check();
    require(output.shape.size() == 4 && output.shape[0] == geometry.batch_size &&
                output.side(0) <= input.side(0),
            "output: only the height and the width can change");
    if (mode == "bilinear" && !window) return {expand(op).tensor};
    if (input.is_sharded()) output.memory = sharded_output(input, output.height());
    return {output};
  }

  void choose(DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    if (mode == "bilinear" && !window) {
      op.outputs[0] = {expand(op).tensor};
    } else if (op.output().is_sharded()) {
      require(input.is_sharded(), "a sharded output needs a sharded input");
      op.outputs[0].memory = sharded_output(input, op.output().height());
    }
  }

  void check(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    require(!input.is_tiled || (mode == "nearest" && scale_factor && !input.is_sharded()) ||
                (mode == "bilinear" && !window),
            "a tiled input must be interleaved, and the scales whole numbers");
    require(!input.is_tiled || (input.side(0) % kTileSide == 0 && input.side(1) % kTileSide == 0),
            "a tiled input must have no padding");
    require(!window || (input.type == DataType::bfloat16 && input.side(0) % kTileSide == 0 &&
                        input.memory.sharding == Sharding::height),
            "the bilinear mode needs bfloat16, a multiple of 32 channels, and shards by height");
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    return mode == "bilinear" && !window ? expand(op).calls : std::vector<Op>();
  }

  void lower(KernelSet& kernels) const override {
    const PlacedTensor& input = kernels.inputs[0];
    require_room(kernels.op, as_real(input.width()) * as_real(input.page_height()));
    kernels.unmeasured_part = "upsampling";
    if (window) return lower_bilinear(kernels);
    if (!scale_factor || input.memory.sharding == Sharding::width) return lower_by_outputs(kernels);
    if (!input.is_sharded()) return lower_by_inputs(kernels);
    if (!input.memory.is_l1 || !kernels.output().is_in_shards_of_l1() || input.is_tiled)
      kernels.refuse(
          "for a sharded input, unless it and the output are row-major and sharded in L1");
    lower_shards(kernels);
  }

 private:
  // The bilinear mode's windows are 2 x 2, over images with a border of one pixel.
  SlidingWindow images(const TensorSpec& input) const {
    return window.value_or(SlidingWindow{.batch_size = input.shape[0],
                                         .input_hw = {input.side(2), input.side(1)},
                                         .kernel_size = {2, 2},
                                         .padding = {1, 1, 1, 1},
                                         .scale = scale_factor.value_or(HeightWidth{1, 1})});
  }

  MemoryConfig sharded_output(const TensorSpec& input, std::int64_t sticks) const {
    MemoryConfig memory = input.memory;
    const bool keeps_parts = !window && scale_factor && memory.sharding != Sharding::width;
    memory.shard_height = keeps_parts
                              ? memory.shard_height * (sticks / (input.batches() * input.side(1)))
                              : divide_up(sticks, stick_cores(memory));
    return memory;
  }

  ImageChain expand(const DeviceOp& op) const {
    ImageChain chain(op);
    const SlidingWindow geometry = images(chain.tensor);
    const std::int64_t sticks = geometry.input_sticks();
    if (!chain.tensor.is_sharded()) {
      const MemoryConfig cores =
          on_cores(Sharding::height, std::min(area(op.grid), sticks), 1, op.grid);
      chain.to_memory(with_shards(cores, sticks, chain.tensor.side(0), 1, 1));
    }
    chain.flatten();
    chain.halo(geometry, false, true, false);
    chain.run(
        "upsample",
        {{"scale_factor", json_of(scale_factor)}, {"mode", mode}, {"window", json_of(geometry)}});
    chain.place_in(asked_output(op).memory);
    return chain;
  }

  static void lower_bilinear(KernelSet& kernels) {
    const PlacedTensor& output = kernels.output();
    if (!output.is_in_shards_of_l1())
      kernels.refuse("for a halo's output that is not sharded in L1");
    StickReduction reduction{.channels = output.width(),
                             .rows = 4,
                             .readers = {{"NCRISC", Noc::noc0}, {"BRISC", Noc::noc1}}};
    reduction.gather = [&](DataKernel& reader, std::int64_t /*stick*/, const StickChunk& chunk) {
      if (chunk.first_channel == 0) reader.spend(kernels.cost("sample.point"));
      reader.read_own(chunk.rows, chunk.channels * output.element_bytes(),
                      kernels.cost("direct_call"));
    };
    reduction.lower(kernels, sticks_by_shards(output, output.height()));
  }

  // A unit is a stick, or a row of tiles that is untilized.
  void lower_by_inputs(KernelSet& kernels) const {
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& output = kernels.output();
    const auto [down, across] = scale_factor.value_or(HeightWidth{1, 1});
    const std::int64_t pages = input.page_columns();
    const std::int64_t rows = kernels.loop(down, 1).rounds(down);
    const std::int64_t columns = kernels.loop(across, 2).rounds(across);
    Pipeline pipeline{{}, {}, {}, pages * input.page_bytes(), kTileSide * output.page_bytes()};
    if (input.is_tiled)
      pipeline.passes = {untilize_pass(kernels, pages, pages, input.type, output.type)};
    pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t unit) {
      for (std::int64_t page = unit * pages; page < (unit + 1) * pages; ++page) {
        reader.read(input, page);
        reader->read_barrier();
      }
    };
    pipeline.write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t unit) {
      for (std::int64_t i = 0; i < input.page_height() * rows * columns; ++i) {
        const std::int64_t stick = (unit * input.page_height()) + (i / (rows * columns));
        const std::int64_t row = (stick / input.side(1) * down) + (i / columns % rows);
        writer.write(output,
                     (row * output.side(1)) + (stick % input.side(1) * across) + (i % columns));
      }
      writer->write_barrier();
    };
    kernels.add_pipeline(
        kernels::split_evenly(input.page_rows(), kernels.op.grid, CoreOrder::by_columns), pipeline);
  }

  // A unit is a page of the output.
  static void lower_by_outputs(KernelSet& kernels) {
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& output = kernels.output();
    if (input.is_tiled || input.page_columns() != output.page_columns())
      kernels.refuse("for these scales, unless the input and the output have the same pages");
    Pipeline pipeline{{}, {}, {}, output.page_bytes()};
    pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t page) {
      const std::int64_t stick = page / output.page_columns();
      const std::int64_t row = stick / output.side(1) * input.side(2) / output.side(2);
      const std::int64_t column = stick % output.side(1) * input.side(1) / output.side(1);
      reader.spend(kernels.cost("slice.row"));
      reader.read(input, (((row * input.side(1)) + column) * input.page_columns()) +
                             (page % output.page_columns()));
      reader->read_barrier();
    };
    pipeline.write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t page) {
      writer.write(output, page);
      writer->write_barrier();
    };
    kernels.add_pipeline(
        kernels::split_evenly(output.pages(), kernels.op.grid, CoreOrder::by_columns), pipeline);
  }

  // A core's two kernels each take half of its sticks, and read each as often as it is repeated.
  void lower_shards(KernelSet& kernels) const {
    const PlacedTensor& input = kernels.inputs[0];
    require_room(kernels.op, as_real(kernels.output().l1_bytes(1)));
    const auto [down, across] = scale_factor.value_or(HeightWidth{1, 1});
    const std::int64_t width = input.side(1);
    const std::int64_t own = input.memory.shard_height * down;
    const std::int64_t half = divide_up(own, 2);
    const double call = kernels.cost("direct_call");
    const program::Loop sticks = kernels.loop(half);
    for (std::int64_t part = 0; part < 2 * input.shard_rows() * input.shard_columns(); ++part) {
      const std::int64_t row = part / 2 % input.shard_rows();
      const std::int64_t column = part / 2 / input.shard_rows();
      const Core core = input.shard_core(row, column);
      DataKernel kernel = part % 2 == 0 ? kernels.reader(core, false) : kernels.writer(core, false);
      const std::int64_t first = (row * own) + (part % 2 * half);
      const std::int64_t count =
          std::min({half, ((row + 1) * own) - first, (input.height() * down) - first});
      std::int64_t from_itself = 0;
      for (std::int64_t i = first; count > 0 && i < first + sticks.rounds(count); ++i) {
        const std::int64_t owner =
            ((i / width / down * width) + (i % width)) / input.memory.shard_height;
        from_itself += owner == row ? across : 0;
        for (std::int64_t copy = 0; owner != row && copy < across; ++copy)
          kernel.read_from(input.shard_core(owner, column), input.page_bytes());
      }
      kernel.read_own(from_itself, input.page_bytes(), call);
      kernel->read_barrier();
    }
  }
};

template std::shared_ptr<const Attributes> defaults_of<Upsample>();

}  // namespace npe::detail::ops
