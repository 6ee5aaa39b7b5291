// From [batch, heads, tokens, size] to [batch, 1, tokens, all heads]. Tiles move whole.

#include "ops/definition.hpp"

namespace npe::detail::ops {

struct JoinHeads : Definition<JoinHeads> {
  static Signature describe() {
    return {.functions = {"nlp_concat_heads", "concatenate_heads"},
            .op_codes = {{"nlpconcatheads", "nlp_concat_heads"}},
            .keeps_types = true,
            .family = "attention"};
  }

  // Only the newer kernels have more cores than the output has rows of tiles.
  void from_report(ReportedCall& call) override {
    call.add_older_kernel(call.factory.empty() && call.cores <= call.output.page_rows(),
                          OlderKernel::barrier_per_page);
    call.chooses_output_shards = true;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    require(input.shape.size() == 4 && input.is_tiled && input.side(0) % kTileSide == 0,
            "the input has four dimensions, and heads of whole tiles");
    TensorSpec output{{input.side(3), 1, input.side(1), input.side(2) * input.side(0)}, input.type};
    if (op.function == "concatenate_heads") output.shape.erase(output.shape.begin() + 1);
    output.memory.is_l1 = input.memory.is_l1;
    return {output};
  }

  void choose(DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    TensorSpec& output = op.outputs[0];
    require(input.is_sharded() || !output.is_sharded(), "a sharded output needs a sharded input");
    if (!output.is_sharded()) return;
    const std::int64_t heads = input.memory.shard_height / input.batch_height();
    require(heads > 0 && input.shard_columns() == 1, "a shard must hold whole heads");
    output.memory = {true,
                     output.memory.sharding,
                     input.memory.cores,
                     input.batch_height(),
                     heads * input.width(),
                     input.memory.by_columns};
  }

  void lower(KernelSet& kernels) const override {
    const Launch& op = kernels.op;
    const PlacedTensor& input = kernels.inputs[0];
    if (kernels.output().is_sharded()) return lower_shards(kernels);
    const std::int64_t heads = input.side(2);
    const std::int64_t width = input.page_columns();
    const std::int64_t rows = input.batch_height() / kTileSide;
    // Cores share the rows of tiles or, if those are fewer than the cores, each head's part of
    // them. Older kernels always share whole rows, and move them tile by tile.
    const bool is_older = op.uses(OlderKernel::barrier_per_page);
    const bool is_by_heads = !is_older && kernels.output().page_rows() < area(op.grid);
    const std::int64_t together = is_older ? 1 : width;
    const std::int64_t units = is_by_heads ? 1 : heads * width / together;
    Shares shares =
        kernels::split_evenly(input.pages() / together / units, op.grid, CoreOrder::by_columns);
    for (Share& share : shares) share = {share.core, share.first * units, share.count * units};
    Pipeline pipeline{{}, {}, {}, together * input.page_bytes()};
    pipeline.depth = is_older ? std::min<std::int64_t>(units, 32) : 2;
    pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t unit) {
      for (std::int64_t page = unit * together; page < (unit + 1) * together; ++page) {
        const std::int64_t row = page / width / heads;
        const std::int64_t head = (row / rows * heads) + (page / width % heads);
        reader.read(input, (((head * rows) + (row % rows)) * width) + (page % width));
      }
      reader->read_barrier();
    };
    pipeline.write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t unit) {
      for (std::int64_t page = unit * together; page < (unit + 1) * together; ++page) {
        writer.write(kernels.output(), page);
        writer.release_writes();
      }
    };
    kernels.add_pipeline(shares, pipeline);
  }

 private:
  // A core's two processors each copy half of its rows of tiles.
  static void lower_shards(KernelSet& kernels) {
    const PlacedTensor& input = kernels.inputs[0];
    const std::int64_t rows = input.shard_page_rows();
    kernels.unmeasured_part = "joining heads within shards";
    for (const Share& share : kernels::split_by_shards(input)) {
      for (const bool is_first : {true, false}) {
        DataKernel kernel =
            is_first ? kernels.reader(share.core, false) : kernels.writer(share.core, false);
        kernel.read_own((rows + (is_first ? 1 : 0)) / 2, input.page_columns() * input.page_bytes(),
                        kernels.cost("direct_call"));
        kernel->read_barrier();
      }
    }
  }
};

template std::shared_ptr<const Attributes> defaults_of<JoinHeads>();

}  // namespace npe::detail::ops
