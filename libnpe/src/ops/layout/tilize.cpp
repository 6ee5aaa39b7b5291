// From rows to tiles. The reader fills in the padding.

#include "ops/definition.hpp"
#include "ops/layout/strips.hpp"

namespace npe::detail::ops {

struct Tilize : Definition<Tilize> {
  std::optional<bool> use_multicore;
  std::optional<bool> use_low_perf;  ///< One tile at a time, on one core.
  NPE_FIELDS(use_multicore, use_low_perf)

  static Signature describe() {
    return {.functions = {"tilize", "tilize_with_val_padding", "tilize_with_zero_padding"},
            .op_codes = {{"tilize", "tilize"}, {"tilizewithvalpadding", "tilize_with_val_padding"}},
            .report_keys =
                "use_multicore enough_space_height enough_space_width output_padded_shape "
                "output_tensor_shape use_low_perf"};
  }

  void from_report(ReportedCall& call) override {
    use_multicore = call.attributes["use_multicore"].flag();
    if (call.attributes["use_low_perf"].flag() == true) use_low_perf = true;
    // Its kernels may be placed on more cores than hold a shard.
    if (call.op.function == "tilize") take_shards(call.op.inputs[0], call.output.memory);
    if (call.op.function != "tilize") call.op.outputs[0].shape = call.output.shape;
  }

  void choose(DeviceOp& op) override {
    if (op.function != "tilize")
      op.before_release(kernels::kFlushingRelease, OlderKernel::barrier_per_page);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override { return {in_layout(op, true)}; }

  void check(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    require(op.function != "tilize" ||
                ((input.is_sharded() ? input.page_width() : input.side(0)) % kTileSide == 0 &&
                 input.height() % kTileSide == 0),
            "tilize needs a whole number of tiles; use tilize_with_zero_padding");
    require(input.side(0) <= op.output().width() && input.side(1) <= op.output().batch_height(),
            "padding cannot make a tensor smaller");
  }

  void lower(KernelSet& kernels) const override {
    const PlacedTensor& input = kernels.inputs[0];
    const Strips strips(kernels, kernels.output(), input, use_multicore.value_or(true),
                        use_low_perf == true);
    Pipeline pipeline = strips.pipeline(Math::tilize);
    const bool waits_for_each =
        kernels.op.function != "tilize" && kernels.op.uses(OlderKernel::barrier_per_page);
    if (!strips.is_in_place(input)) {
      pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t strip) {
        const std::int64_t padding_bytes = strips.move_rows(reader, true, strip, waits_for_each);
        if (padding_bytes > 0)
          reader.spend(static_cast<double>(padding_bytes) / 4 * kernels.cost("fill.word"));
        reader->read_barrier();
      };
    }
    if (!strips.is_in_place(kernels.output())) {
      pipeline.write = [&](DataKernel& kernel, const Share& /*share*/, std::int64_t strip) {
        strips.for_each_tile(strip, [&](std::int64_t page) {
          kernel.write(kernels.output(), page);
          kernel.release_writes();
          kernel.spend(kernels.cost("queue"));
        });
      };
    }
    kernels.add_pipeline(strips.shares, pipeline);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Tilize>();

}  // namespace npe::detail::ops
