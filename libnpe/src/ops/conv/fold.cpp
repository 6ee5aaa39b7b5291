// Folds each patch of an image into one stick, with the channels of all its pixels. ttnn does so
// before a convolution whose windows do not overlap, which then is a matmul.

#include "ops/conv/stick_kernels.hpp"
#include "ops/definition.hpp"
#include "ops/layout/moves.hpp"

namespace npe::detail::ops {

struct ImageFold : Definition<ImageFold> {
  std::int64_t stride_h = 0;
  std::int64_t stride_w = 0;
  bool collapse_output = false;
  NPE_FIELDS(stride_h, stride_w, collapse_output)

  static Signature describe() {
    return {.functions = {"fold"},
            .op_codes = {{"fold", "fold"}},
            .positional = {"stride_h", "stride_w"},
            .report_keys = "stride_h stride_w collapse_output is_sharded is_dram_interleaved",
            .family = "conv"};
  }

  void from_report(ReportedCall& call) override {
    stride_h = call.attributes["stride_h"].integer().value_or(0);
    stride_w = call.attributes["stride_w"].integer().value_or(0);
    const TensorSpec& input = call.op.inputs[0];
    collapse_output = call.output.batches() == 1 && input.batches() != stride_h;
    call.guess_shards(0);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    require(input.shape.size() == 4, "the input must be [batch, height, width, channels]");
    require(std::min(stride_h, stride_w) > 0 && input.side(2) % stride_h == 0 &&
                input.side(1) % stride_w == 0,
            "stride_h and stride_w must divide the images' height and width");
    TensorSpec output{{input.shape[0], input.side(2) / stride_h, input.side(1) / stride_w,
                       input.side(0) * patch()},
                      is_block_float(input.type) ? DataType::bfloat16 : input.type,
                      false,
                      input.memory};
    if (collapse_output) output.shape = {1, 1, output.height(), output.side(0)};
    output.memory.shard_height /= patch();
    output.memory.shard_width *= patch();
    return {output};
  }

  void choose(DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    require(!input.is_sharded() || (input.memory.is_l1 && !input.is_tiled &&
                                    input.memory.sharding == Sharding::height),
            "there is no model for a sharded input, unless its rows lie in L1, by height");
    require(input.memory.shard_height % (stride_h * input.side(1)) == 0,
            "a shard must hold whole rows of patches");
    op.outputs[0] = {infer(op)[0]};
  }

  void check(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    require(!input.is_tiled || folds_tiles(op, input, stride_h),
            "ttnn untilizes this input in an op of its own");
  }

  void lower(KernelSet& kernels) const override {
    kernels.unmeasured_part = "fold";
    require_room(kernels.op, kernels.output().page_bytes());
    if (kernels.inputs[0].is_sharded()) return lower_shards(kernels);
    if (kernels.inputs[0].is_tiled) return lower_tiles(kernels);
    lower_rows(kernels);
  }

 private:
  std::int64_t patch() const { return stride_h * stride_w; }

  // Sticks that do not lie back to back in L1 are packed two bytes at a time.
  static double packing_cycles(KernelSet& kernels, std::int64_t bytes) {
    return as_real(bytes) / 2 * kernels.cost("copy.step");
  }

  void lower_rows(KernelSet& kernels) const {
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& output = kernels.output();
    const std::int64_t across = input.side(1) / stride_w;
    const std::int64_t rows = kernels.loop(stride_h, 1).rounds(stride_h);
    const std::int64_t aligned_bytes = round_up(input.page_bytes(), read_alignment(kernels.op, {}));
    Pipeline pipeline{{}, {}, {}, patch() * aligned_bytes};
    pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t unit) {
      for (std::int64_t i = 0; i < rows * stride_w; ++i) {
        const std::int64_t row = (unit / across * stride_h) + (i / stride_w);
        reader.read(input, (row * input.side(1)) + (unit % across * stride_w) + (i % stride_w));
      }
      reader->read_barrier();
    };
    pipeline.write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t unit) {
      if (aligned_bytes != input.page_bytes())
        writer.spend(packing_cycles(kernels, rows * stride_w * input.page_bytes()));
      writer.write(output, unit);
      writer->write_barrier();
    };
    kernels.add_pipeline(
        kernels::split_into_blocks(output.pages(), kernels.op.grid, CoreOrder::by_rows), pipeline);
  }

  // A unit is a row of patches, whose sticks the writer gathers from strips of tiles.
  void lower_tiles(KernelSet& kernels) const {
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& output = kernels.output();
    const std::int64_t tiles = input.page_columns();
    const std::int64_t across = input.side(1) / stride_w;
    const std::int64_t row_strips = divide_up(input.side(1), kTileSide);
    require_room(kernels.op, across * output.page_bytes());
    kernels.add_circular_buffer("in", 2, tiles * input.page_bytes());
    kernels.add_circular_buffer("out", 2, tiles * tile_bytes(output.type));
    kernels.buffer_bytes += across * output.page_bytes();
    const Shares shares =
        kernels::split_into_blocks(input.batches() / stride_h, kernels.op.grid, CoreOrder::by_rows);
    const program::Loop units = kernels.loop(shares.front().count);
    const std::int64_t strips = kernels.loop(stride_h, 1).rounds(stride_h) * row_strips;
    const Pass pass = untilize_pass(kernels, tiles, tiles, input.type, output.type);
    for (const Share& share : shares) {
      DataKernel reader = kernels.reader(share.core, true);
      units.run(share.count, [&](std::int64_t i) {
        const std::int64_t first = share.unit(i) * stride_h * row_strips;
        for (std::int64_t strip = first; strip < first + strips; ++strip) {
          reader->reserve("in");
          for (std::int64_t tile = 0; tile < tiles; ++tile)
            reader.read(input, (strip * tiles) + tile);
          reader->read_barrier();
          reader.push("in");
        }
      });
      ComputeKernel compute = kernels.compute(share.core);
      for (std::int64_t strip = 0; strip < units.rounds(share.count) * strips; ++strip) {
        compute->wait_front("in").reserve("out");
        compute.run(pass);
        compute->pop("in").push("out");
      }
      DataKernel writer = kernels.writer(share.core, true);
      units.run(share.count, [&](std::int64_t i) {
        gather(kernels, writer, strips);
        for (std::int64_t x = 0; x < across; ++x)
          writer.write(output, (share.unit(i) * across) + x);
        writer->write_barrier();
      });
    }
  }

  void gather(KernelSet& kernels, DataKernel& writer, std::int64_t strips) const {
    const std::int64_t width = kernels.inputs[0].side(1);
    for (std::int64_t strip = 0; strip < strips; ++strip) {
      writer->wait_front("out");
      writer.read_own(
          std::min(kTileSide, width - (strip % divide_up(width, kTileSide) * kTileSide)),
          kernels.output().page_bytes() / patch(), kernels.cost("direct_call"));
      writer->read_barrier();
      writer.pop("out");
    }
  }

  // A core's two kernels take its patches in turn, and copy each a row of pixels at a time.
  void lower_shards(KernelSet& kernels) const {
    const PlacedTensor& input = kernels.inputs[0];
    const std::int64_t across = input.side(1) / stride_w;
    const std::int64_t rows = input.memory.shard_height / input.side(1);
    const std::int64_t bytes = stride_w * input.page_bytes();
    require_room(kernels.op, input.l1_bytes(1));
    for (std::int64_t part = 0; part < 2 * input.memory.core_count(); ++part) {
      const Core core = input.shard_core(part / 2, 0);
      DataKernel kernel = part % 2 == 0 ? kernels.reader(core, false) : kernels.writer(core, false);
      const std::int64_t copies = rows * ((across + (part % 2)) / 2);
      if (input.page_bytes() % read_alignment(kernels.op, input) == 0) {
        kernel.read_own(copies, bytes, kernels.cost("window.read"));
      } else {
        kernel.spend(packing_cycles(kernels, copies * bytes));
      }
      kernel->read_barrier();
    }
  }
};

template std::shared_ptr<const Attributes> defaults_of<ImageFold>();

}  // namespace npe::detail::ops
