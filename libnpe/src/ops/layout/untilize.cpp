// From tiles to rows. The writer leaves out the padding.

#include "ops/change.hpp"
#include "ops/definition.hpp"
#include "ops/layout/strips.hpp"
#include "ops/layouts.hpp"

namespace npe::detail::ops {

struct Untilize : Definition<Untilize> {
  std::optional<bool> use_multicore;
  NPE_FIELDS(use_multicore)

  static Signature describe() {
    return {.functions = {"untilize", "untilize_with_unpadding"},
            .op_codes = {{"untilize", "untilize"},
                         {"untilizecodegen", "untilize"},
                         {"untilizewithunpadding", "untilize_with_unpadding"}},
            .report_keys =
                "use_multicore enough_space_height enough_space_width use_pack_untilize pf_type "
                "output_tensor_end"};
  }

  void from_report(ReportedCall& call) override {
    use_multicore = call.attributes["use_multicore"].flag();
    const auto has = [](const std::vector<std::string>& names, std::string_view start) {
      return std::ranges::any_of(names, [&](const auto& name) { return name.starts_with(start); });
    };
    const bool unpads = call.op.function != "untilize";
    if (unpads) call.op.outputs[0].shape = call.output.shape;
    call.add_older_kernel(!unpads && has(call.data_kernels, "reader_unary"),
                          OlderKernel::untilize_by_rows);
    call.add_older_kernel(
        call.attributes["use_pack_untilize"] && has(call.compute_kernels, "untilize"),
        OlderKernel::slow_untilize);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override { return {in_layout(op, false)}; }

  void check(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    const TensorSpec& output = op.output();
    require(input.type != DataType::bfloat4_b, "ttnn cannot untilize bfloat4_b");
    require(output.side(0) <= input.width() && output.side(1) <= input.batch_height(),
            "unpadding cannot make a tensor larger than its tiles");
    require(input.memory.sharding != Sharding::width ||
                input.width() - output.side(0) < input.memory.shard_width,
            "unpadding from shards by width must keep a part of each shard's width");
    if (op.function == "untilize" || !input.is_sharded() || output.is_sharded() ||
        input.memory.sharding == Sharding::height)
      return;
    require(input.batches() == 1 && input.width() - output.side(0) < input.memory.shard_width,
            "unpadding from shards by width or block to an interleaved tensor needs one batch, "
            "and must keep a part of each shard's width");
  }

  // Within full shards, every core turns its own tiles into its own rows.
  std::vector<Candidate> candidates(const DeviceOp& op, const Freedom& freedom) const override {
    std::vector<Candidate> found = Attributes::candidates(op, freedom);
    const TensorSpec& input = op.inputs[0];
    if (!freedom.moves_tensors || op.function != "untilize" || use_multicore == false) return found;
    for (const MemoryConfig& memory : shardings_of(input, op, freedom)) {
      if (input.side(0) % memory.shard_width != 0 || input.side(1) % kTileSide != 0 ||
          input.height() % memory.shard_height != 0)
        continue;
      found.push_back({{.memories = {{"0", memory_name(memory)}, {"out", memory_name(memory)}}}});
    }
    return found;
  }

  void lower(KernelSet& kernels) const override {
    const Launch& op = kernels.op;
    const PlacedTensor& input = kernels.inputs[0];
    const Strips strips(kernels, input, kernels.output(), use_multicore.value_or(true));
    Pipeline pipeline = strips.pipeline(Math::untilize);
    if (op.uses(OlderKernel::slow_untilize))
      pipeline.passes[0].vector_cycles = kernels.cost("untilize.slow_tile");
    const bool unpads = op.function != "untilize";
    if (!strips.is_in_place(input)) {
      pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t strip) {
        strips.for_each_tile(strip, [&](std::int64_t page) {
          reader.read(input, page);
          if (!unpads && !op.uses(OlderKernel::untilize_by_rows)) return;
          reader->read_barrier();
          reader.spend(kernels.cost("queue"));
        });
        reader->read_barrier();
      };
    }
    if (!strips.is_in_place(kernels.output())) {
      pipeline.write = [&](DataKernel& kernel, const Share& /*share*/, std::int64_t strip) {
        strips.move_rows(kernel, false, strip, unpads && !input.is_in_shards_of_l1());
        kernel->write_barrier();
      };
    }
    kernels.add_pipeline(strips.shares, pipeline);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Untilize>();

}  // namespace npe::detail::ops
