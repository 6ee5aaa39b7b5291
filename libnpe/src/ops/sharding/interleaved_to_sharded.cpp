// Each core reads its own shard, of the whole tensor or of one slice of its height.

#include "ops/definition.hpp"
#include "ops/sharding/shard_moves.hpp"

namespace npe::detail::ops {

struct InterleavedToSharded : Definition<InterleavedToSharded> {
  // All readers together keep about this many bytes of tiles under way.
  static constexpr std::int64_t kBytesUnderWay = std::int64_t{512} * 1152;

  std::optional<std::int64_t> num_slices;
  std::optional<std::int64_t> slice_index;
  NPE_FIELDS(num_slices, slice_index)

  static Signature describe() {
    return {.functions = {"interleaved_to_sharded", "interleaved_to_sharded_partial"},
            .op_codes = {{"interleavedtosharded", "interleaved_to_sharded"},
                         {"interleavedtoshardedpartial", "interleaved_to_sharded_partial"}},
            .positional = {"memory", "dtype"},
            .report_keys = "keep_l1_aligned grid_size shard_spec num_slices slice_index"};
  }

  // Which slice it is changes only the first bank, so a report's slices count as one op.
  void from_report(ReportedCall& call) override {
    num_slices = call.attributes["num_slices"].integer();
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    TensorSpec output = op.inputs[0];
    const std::int64_t height = slice_height(op, output, num_slices, slice_index);
    if (op.function.ends_with("partial")) output.shape = {1, 1, height, output.side(0)};
    return {output};
  }

  void choose(DeviceOp& op) override {
    if (op.device.arch == "blackhole")
      op.before_release(kernels::kFlushingRelease, OlderKernel::barrier_per_page);
  }

  void lower(KernelSet& kernels) const override {
    const PlacedTensor& input = kernels.inputs[0];
    const ShardMove move(kernels, kernels.output(), input, slice_index.value_or(0));
    const std::int64_t batch =
        input.is_tiled
            ? std::max<std::int64_t>(1, kBytesUnderWay / move.cores() / input.page_bytes())
            : INT64_MAX;
    // Such a kernel reads each row to a scratch place, and from there to its own.
    const bool realigns = !input.is_tiled && kernels.op.uses(OlderKernel::barrier_per_page);
    Pipeline pipeline;
    pipeline.read = move.stage(true, [&](DataKernel& reader, Core core, std::int64_t done) {
      if (realigns || done % batch == 0) reader->read_barrier();
      if (!realigns) return;
      reader.read_from(core, kernels.output().page_bytes());
      reader->read_barrier();
    });
    move.finish(pipeline);
  }
};

template std::shared_ptr<const Attributes> defaults_of<InterleavedToSharded>();

}  // namespace npe::detail::ops
