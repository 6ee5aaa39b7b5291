// Reads a slice of interleaved images into row-major shards, and pads their channels. Row-major
// sticks are read one by one. Tiles are read and untilized 32 sticks at a time, and the writer
// copies out those that belong to the slice.

#include "ops/conv/image_slice.hpp"
#include "ops/conv/stick_kernels.hpp"
#include "ops/conv/stick_shards.hpp"
#include "ops/layout/chain.hpp"

namespace npe::detail::ops {

struct PaddedSlice : Definition<PaddedSlice> {
  Shape padded_slice_start;
  Shape padded_slice_end;
  Shape padded_slice_step;
  NPE_FIELDS(padded_slice_start, padded_slice_end, padded_slice_step)

  static Signature describe() {
    return {.functions = {"padded_slice"},
            .op_codes = {{"paddedslice", "padded_slice"}},
            .positional = {"padded_slice_start", "padded_slice_end", "padded_slice_step"},
            .report_keys = "padded_slice_start padded_slice_end step",
            .family = "conv"};
  }

  void from_report(ReportedCall& call) override {
    call.keep_inputs(1);
    padded_slice_start = call.attributes["padded_slice_start"].integers();
    padded_slice_end = call.attributes["padded_slice_end"].integers();
    padded_slice_step = call.attributes["step"].integers();
    call.op.outputs[0].shape = call.output.shape;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    slice().check(input, padded_slice_step);
    const OutputChoice asked = asked_output(op);
    const MemoryConfig memory = asked.memory.value_or(MemoryConfig{});
    require(memory.is_l1 && memory.sharding != Sharding::interleaved,
            "the output's memory config must be sharded in L1");
    const std::int64_t step = memory.shard_width > 0 ? memory.shard_width : kAlignedChannels;
    return {{asked.shape.value_or(Shape{1, 1, slice().sticks(), round_up(slice().side(3), step)}),
             is_block_float(input.type) ? DataType::bfloat16 : input.type, false}};
  }

  void check(const DeviceOp& op) const override {
    require(op.output().page_bytes() % (2 * kAlignedChannels) == 0,
            "a row of the output's shards must be a multiple of 16 bytes");
  }

  void change(const Change& change, const DeviceOp& before, Op& after) override {
    Attributes::change(change, before, after);
    // Its two tensors cannot both be interleaved, or both be sharded.
    if (change.memory && change.tensors.empty() && !after.inputs[0].is_sharded() &&
        after.outputs[0].memory.value_or(MemoryConfig{}).sharding == Sharding::interleaved) {
      after.outputs[0].memory = before.output().memory;
    } else if (change.tensors.empty()) {
      after.inputs[0].memory = before.inputs[0].memory;
    }
    after.outputs[0].shape.reset();
  }

  void lower(KernelSet& kernels) const override {
    const PlacedTensor& output = kernels.output();
    require_room(kernels.op, as_real(output.memory.shard_height) * as_real(output.page_bytes()));
    kernels.inputs[0].is_tiled ? lower_tiles(kernels) : lower_sticks(kernels);
  }

 private:
  ImageSlice slice() const { return {padded_slice_start, padded_slice_end}; }

  // Each core fills its whole shard, even beyond the slice's end.
  void lower_sticks(KernelSet& kernels) const {
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& output = kernels.output();
    const std::int64_t height = output.memory.shard_height;
    const std::int64_t sticks = kernels.loop(height).rounds(height);
    const auto alignment = static_cast<std::int64_t>(kernels.op.device.constants.flit_bytes);
    // Sticks that DRAM cannot deliver to their place go through scratch space, two at a time.
    const bool realigns = !input.memory.is_l1 && output.page_bytes() % alignment != 0;
    const std::int64_t rows = stick_cores(output.memory);
    for (std::int64_t shard = 0; shard < output.memory.core_count(); ++shard) {
      const std::int64_t offset = shard / rows * output.page_bytes();
      const std::int64_t bytes = std::min(output.page_bytes(), input.page_bytes() - offset);
      if (bytes <= 0) continue;
      const Core core = output.shard_core(shard % rows, shard / rows);
      DataKernel reader = kernels.reader(core, false);
      const std::int64_t first = shard % rows * height % slice().sticks();
      for (std::int64_t i = 0; i < sticks; ++i) {
        reader.move(true, input, slice().page_row(input, first + i, slice().side(2)), offset,
                    bytes);
        reader.spend(kernels.cost("slice.row"));
        if (!realigns || (i % 2 == 0 && i + 1 < sticks)) continue;
        reader->read_barrier();
        reader.read_own(1 + (i % 2), bytes, kernels.cost("direct_call"));
        reader->read_barrier();
      }
      reader->read_barrier();
      if (bytes == output.page_bytes()) continue;
      DataKernel writer = kernels.writer(core, false);
      writer.read_own(sticks, output.page_bytes() - bytes, kernels.cost("direct_call"));
      writer->read_barrier();
    }
  }

  // A row of tiles, and how many of its sticks a core keeps.
  struct Strip {
    std::int64_t page_row;
    std::int64_t sticks;
    std::int64_t first_channel;
  };

  Shares deal_strips(const KernelSet& kernels, std::vector<Strip>& strips) const {
    const PlacedTensor& output = kernels.output();
    const std::int64_t rows = stick_cores(output.memory);
    const std::int64_t width = slice().side(2);
    Shares shares;
    for (std::int64_t shard = 0; shard < output.memory.core_count(); ++shard) {
      const std::int64_t first = std::ssize(strips);
      std::int64_t stick = shard % rows * output.memory.shard_height;
      const std::int64_t end = std::min(slice().sticks(), stick + output.memory.shard_height);
      for (; stick < end; stick += strips.back().sticks) {
        const std::int64_t x = stick % width;
        strips.push_back({slice().page_row(kernels.inputs[0], stick, width),
                          std::min({kTileSide - ((padded_slice_start[2] + x) % kTileSide),
                                    width - x, end - stick}),
                          shard / rows * output.memory.shard_width});
      }
      if (std::ssize(strips) == first) continue;
      shares.push_back(
          {output.shard_core(shard % rows, shard / rows), first, std::ssize(strips) - first});
    }
    return shares;
  }

  void lower_tiles(KernelSet& kernels) const {
    constexpr std::int64_t kSlots = 4;
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& output = kernels.output();
    const std::int64_t channels = output.memory.shard_width;
    std::int64_t tiles = 1;
    for (std::int64_t first = 0; first < output.width(); first += channels)
      tiles = std::max(tiles, divide_up((first % kTileSide) + channels, kTileSide));
    std::vector<Strip> strips;
    const Shares shares = deal_strips(kernels, strips);

    Pipeline pipeline{{},
                      {untilize_pass(kernels, tiles, tiles, input.type, output.type)},
                      {},
                      tiles * input.page_bytes(),
                      tiles * tile_bytes(output.type),
                      kSlots};
    pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t unit) {
      const Strip& strip = strips[unit];
      const std::int64_t end = std::min(input.width(), strip.first_channel + channels);
      for (std::int64_t tile = strip.first_channel / kTileSide; tile * kTileSide < end; ++tile)
        reader.read(input, (strip.page_row * input.page_columns()) + tile);
      reader.spend(as_real(tiles) * kernels.cost("slice.row"));
      reader->read_barrier();
    };
    pipeline.write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t unit) {
      const Strip& strip = strips[unit];
      const std::int64_t together = channels % kTileSide == 0 ? strip.sticks : 1;
      const std::int64_t padding =
          std::clamp<std::int64_t>(strip.first_channel + channels - input.width(), 0, channels);
      writer.spend(kernels.cost("slice.row"));
      writer.read_own(strip.sticks / together, together * output.page_bytes(),
                      kernels.cost("direct_call"));
      writer.read_own(strip.sticks, padding * output.element_bytes(), kernels.cost("direct_call"));
      writer->read_barrier();
    };
    kernels.add_pipeline(shares, pipeline);
  }
};

template std::shared_ptr<const Attributes> defaults_of<PaddedSlice>();

}  // namespace npe::detail::ops
