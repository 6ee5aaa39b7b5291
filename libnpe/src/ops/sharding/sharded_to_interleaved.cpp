// Each core writes its own shard, to a new tensor or to one slice of the height of a larger one.

#include "ops/definition.hpp"
#include "ops/sharding/shard_moves.hpp"

namespace npe::detail::ops {

struct ShardedToInterleaved : Definition<ShardedToInterleaved> {
  std::optional<std::int64_t> num_slices;
  std::optional<std::int64_t> slice_index;
  NPE_FIELDS(num_slices, slice_index)

  static Signature describe() {
    return {.functions = {"sharded_to_interleaved", "sharded_to_interleaved_partial"},
            .op_codes = {{"shardedtointerleaved", "sharded_to_interleaved"},
                         {"shardedtointerleavedpartial", "sharded_to_interleaved_partial"}},
            .inputs = {{"input_tensor"}, {"cache_tensor", Parameter::optional}},
            .positional = {"memory", "dtype"},
            .report_keys = "num_slices slice_index"};
  }

  // Which slice it is changes only the first bank, so a report's slices count as one op.
  void from_report(ReportedCall& call) override {
    if (!call.op.function.ends_with("partial")) return call.keep_inputs(1);
    num_slices = call.attributes["num_slices"].integer();
  }

  void choose(DeviceOp& op) override {
    op.before_release(60, OlderKernel::barrier_per_page);
    if (op.inputs.size() > 1) op.outputs[0] = {op.inputs[1], 1};
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    const TensorSpec& whole = op.inputs.back();
    require(op.function.ends_with("partial") == (op.inputs.size() > 1),
            "cache_tensor: sharded_to_interleaved_partial needs one, and no other function");
    if (slice_height(op, whole, num_slices, slice_index) != input.height() ||
        whole.width() != input.width() || whole.is_tiled != input.is_tiled)
      refuse_shapes(input, whole, "are not those of a slice and its whole");
    return {{whole.shape, whole.type, whole.is_tiled}};
  }

  void lower(KernelSet& kernels) const override {
    const ShardMove move(kernels, kernels.inputs[0], kernels.output(), slice_index.value_or(0));
    Pipeline pipeline;
    pipeline.write =
        move.stage(false, [&](DataKernel& kernel, Core /*core*/, std::int64_t /*done*/) {
          if (kernels.output().is_tiled && kernels.op.uses(OlderKernel::barrier_per_page))
            kernel->write_barrier();
        });
    move.finish(pipeline);
  }
};

template std::shared_ptr<const Attributes> defaults_of<ShardedToInterleaved>();

}  // namespace npe::detail::ops
