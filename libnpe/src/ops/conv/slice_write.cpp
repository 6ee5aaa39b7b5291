// Writes a tensor into a slice of interleaved images. The writer waits for the acknowledgement of
// each tile, or of each 4 KiB of sticks.

#include "ops/conv/image_slice.hpp"
#include "ops/conv/stick_shards.hpp"

namespace npe::detail::ops {

struct SliceWrite : Definition<SliceWrite> {
  Shape start;
  Shape end;
  Shape step;
  NPE_FIELDS(start, end, step)

  static constexpr std::int64_t kBytesPerBarrier = 4096;

  static Signature describe() {
    return {.functions = {"slice_write"},
            .op_codes = {{"slicewrite", "slice_write"}},
            .inputs = {{"input_tensor"}, {"output_tensor"}},
            .positional = {"start", "end", "step"},
            .report_keys = "slice_start slice_end step",
            .has_weights = true,
            .family = "conv"};
  }

  void from_report(ReportedCall& call) override {
    call.keep_inputs(2);
    start = call.attributes["slice_start"].integers();
    end = call.attributes["slice_end"].integers();
    step = call.attributes["step"].integers();
    call.updates(1);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    const TensorSpec& images = op.inputs[1];
    slice().check(images, step);
    require(input.type == images.type && input.is_tiled == images.is_tiled,
            "the input and the output must have the same type and layout");
    require(start[2] % images.page_height() == 0, "a slice of tiles must begin with a tile");
    return {images};
  }

  void choose(DeviceOp& op) override { op.outputs[0] = {op.inputs[1], 1}; }

  void check(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    require(input.is_tiled || input.memory.sharding != Sharding::width,
            "a row-major input cannot be sharded by width");
    require(input.height() >= slice().sticks() && input.width() >= slice().side(3),
            "the input is smaller than the slice");
  }

  void lower(KernelSet& kernels) const override {
    const PlacedTensor& input = kernels.inputs[0];
    if (input.is_in_shards_of_l1()) return lower_shards(kernels);
    if (input.is_tiled || input.is_sharded())
      kernels.refuse("for a tiled input that is not sharded in L1, which ttnn untilizes first");
    kernels.unmeasured_part = "slice_write from an interleaved tensor";
    lower_interleaved(kernels);
  }

 private:
  ImageSlice slice() const { return {start, end}; }

  static std::int64_t sticks_per_barrier(std::int64_t sticks, std::int64_t stick_bytes) {
    const std::int64_t aligned = round_up(stick_bytes, 2 * kAlignedChannels);
    return divisors_of(sticks, std::max<std::int64_t>(1, kBytesPerBarrier / aligned)).front();
  }

  // Writes the shard's part of its `row`-th row of pages.
  void write_row(KernelSet& kernels, DataKernel& writer, std::int64_t row,
                 std::int64_t column) const {
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& images = kernels.output();
    const std::int64_t height = images.page_height();
    const std::int64_t target =
        slice().page_row(images, row * height, round_up(slice().side(2), height));
    const std::int64_t first_column = column * input.memory.shard_width;
    const std::int64_t elements = std::min(input.memory.shard_width, images.width() - first_column);
    if (!images.is_tiled) {
      writer.move_row(false, images, target, first_column, elements);
      return writer.spend(kernels.cost("slice.row"));
    }
    for (std::int64_t tile = first_column / kTileSide; tile * kTileSide < first_column + elements;
         ++tile) {
      writer.write(images, (target * images.page_columns()) + tile);
      writer.spend(kernels.cost("slice.row") + kernels.cost("queue"));
      writer->write_barrier();
    }
  }

  void lower_shards(KernelSet& kernels) const {
    const PlacedTensor& input = kernels.inputs[0];
    require_room(kernels.op, as_real(input.l1_bytes(1)));
    const std::int64_t rows = input.shard_page_rows();
    const std::int64_t all_rows =
        slice().side(0) * slice().side(1) * divide_up(slice().side(2), input.page_height());
    const std::int64_t together = input.is_tiled ? 1 : sticks_per_barrier(rows, input.page_bytes());
    const program::Loop batches = kernels.loop(rows / together);
    for (std::int64_t shard = 0; shard < input.shard_rows() * input.shard_columns(); ++shard) {
      const std::int64_t column = shard / input.shard_rows();
      const std::int64_t first = shard % input.shard_rows() * rows;
      const std::int64_t count = std::min(rows, all_rows - first);
      if (count <= 0) continue;
      DataKernel writer = kernels.writer(input.shard_core(first / rows, column), false);
      batches.run(divide_up(count, together), [&](std::int64_t batch) {
        for (std::int64_t i = batch * together; i < std::min(count, (batch + 1) * together); ++i)
          write_row(kernels, writer, first + i, column);
        if (!input.is_tiled) writer->write_barrier();
      });
    }
  }

  void lower_interleaved(KernelSet& kernels) const {
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& images = kernels.output();
    const std::int64_t sticks = slice().sticks();
    const std::int64_t together =
        sticks_per_barrier(divide_up(sticks, area(kernels.op.grid)), input.page_bytes());
    const std::int64_t bytes = std::min(input.page_bytes(), images.page_bytes());
    Pipeline pipeline{{}, {}, {}, together * input.page_bytes()};
    pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t batch) {
      for (std::int64_t i = batch * together; i < std::min(sticks, (batch + 1) * together); ++i)
        reader.read(input, i);
      reader->read_barrier();
    };
    pipeline.write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t batch) {
      for (std::int64_t i = batch * together; i < std::min(sticks, (batch + 1) * together); ++i) {
        writer.move(false, images, slice().page_row(images, i, slice().side(2)), 0, bytes);
        writer.spend(kernels.cost("slice.row"));
      }
      writer->write_barrier();
    };
    kernels.add_pipeline(
        kernels::split_evenly(divide_up(sticks, together), kernels.op.grid, CoreOrder::by_columns),
        pipeline);
  }
};

template std::shared_ptr<const Attributes> defaults_of<SliceWrite>();

}  // namespace npe::detail::ops
