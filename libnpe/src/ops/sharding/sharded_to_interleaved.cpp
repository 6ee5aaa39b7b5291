// Each core writes its own shard.

#include "ops/definition.hpp"
#include "ops/sharding/shard_moves.hpp"

namespace npe::detail::ops {

struct ShardedToInterleaved : Definition<ShardedToInterleaved> {
  static Signature describe() {
    return {.functions = {"sharded_to_interleaved"},
            .op_codes = {{"shardedtointerleaved", "sharded_to_interleaved"}},
            .positional = {"memory", "dtype"},
            .report_keys = "num_slices=1"};
  }

  void choose(DeviceOp& op) override { op.before_release(60, OlderKernel::barrier_per_page); }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    return {{op.inputs[0].shape, op.inputs[0].type, op.inputs[0].is_tiled}};
  }

  void lower(KernelSet& kernels) const override {
    const ShardMove move(kernels, kernels.inputs[0], kernels.output());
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
