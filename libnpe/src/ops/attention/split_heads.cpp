// From [batch, 1, tokens, all heads] to Q, K and V by head. Tiles move whole, and K's may be
// transposed on the way.

#include "ops/definition.hpp"

namespace npe::detail::ops {

struct SplitHeads : Definition<SplitHeads> {
  std::int64_t num_heads = 0;
  std::optional<std::int64_t> num_kv_heads;
  std::optional<bool> transpose_k_heads;
  std::optional<bool> transpose_key;  ///< The other function's name for it.
  NPE_FIELDS(num_heads, num_kv_heads, transpose_k_heads, transpose_key)

  static Signature describe() {
    return {.functions = {"nlp_create_qkv_heads", "split_query_key_value_and_split_heads"},
            .op_codes = {{"nlpcreateheads", "nlp_create_qkv_heads"},
                         {"nlpcreateheadssegformer", "nlp_create_qkv_heads"},
                         {"createqkvheads", "nlp_create_qkv_heads"}},
            .inputs = {{"input_tensor"}, {"input_kv", Parameter::optional}},
            .report_keys = "head_dim num_q_heads num_kv_heads transpose_k_heads",
            .keeps_types = true,
            .family = "attention"};
  }

  void from_report(ReportedCall& call) override {
    num_heads = call.outputs[0].shape[1];
    num_kv_heads = call.attributes["num_kv_heads"].integer().value_or(0);
    transpose_k_heads = call.attributes["transpose_k_heads"].flag().value_or(false);
    call.keep_all_outputs();
    if (num_kv_heads == 0) call.op.outputs.resize(1);
    if (num_kv_heads == 0) call.output = call.outputs[0];
    call.chooses_output_shards = true;
    // Only the newer kernels have more cores than rows of tiles.
    const TensorSpec& input = call.op.inputs[0];
    call.add_older_kernel(call.factory.empty() && call.cores <= input.page_rows(),
                          OlderKernel::barrier_per_page);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    const std::int64_t width = input.side(0) + (op.inputs.size() > 1 ? op.inputs[1].side(0) : 0);
    const std::int64_t kv_heads = *(num_kv_heads = num_kv_heads.value_or(num_heads));
    transpose_k_heads = transpose_k_heads.value_or(transpose_key.value_or(true));
    transpose_key.reset();
    require(num_heads >= 1 && kv_heads >= 0 && input.is_tiled &&
                width % ((num_heads + (2 * kv_heads)) * kTileSide) == 0,
            "the input must be tiled, and divide into num_heads and twice num_kv_heads heads of "
            "whole tiles");
    const std::int64_t size = width / (num_heads + (2 * kv_heads));
    require(
        op.inputs.size() == 1 || (input.side(0) == num_heads * size &&
                                  op.inputs[1].height() == input.height() && op.inputs[1].is_tiled),
        "input_kv must have the input's tokens, and its size of a head");
    const MemoryConfig memory{input.memory.is_l1,
                              input.is_sharded() ? Sharding::height : Sharding::interleaved};
    const auto heads = [&](std::int64_t count) {
      return TensorSpec{{input.batches(), count, input.side(1), size}, input.type, true, memory};
    };
    if (kv_heads == 0) return {heads(num_heads)};
    TensorSpec k = heads(kv_heads);
    if (transpose_k_heads == true) std::swap(k.shape[2], k.shape[3]);
    return {heads(num_heads), k, heads(kv_heads)};
  }

  // One memory config stands for all outputs. A core keeps the heads of its own shard.
  void choose(DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    require(input.is_sharded() == op.output().is_sharded(),
            "the input and the outputs must both be sharded, or both be interleaved");
    for (TensorSpec& output : op.outputs) {
      output.memory = op.output().memory;
      if (!input.is_sharded()) continue;
      output.memory = {true, Sharding::height, input.memory.cores, 0, 0, input.memory.by_columns};
      output.shard_evenly();
    }
  }

  void check(const DeviceOp& op) const override {
    require(
        op.function != "nlp_create_qkv_heads" || op.inputs[0].memory.sharding != Sharding::block,
        "the input cannot be sharded by block");
  }

  void lower(KernelSet& kernels) const override {
    kernels.inputs[0].is_sharded() ? lower_shards(kernels) : lower_tiles(kernels);
  }

 private:
  // Where a tile of a head comes from and goes to. Heads are counted through Q, K and V.
  void move_tile(KernelSet& kernels, DataKernel& kernel, bool reads, std::int64_t row,
                 std::int64_t head, std::int64_t column) const {
    const std::int64_t width = kernels.output().page_columns();
    if (reads) {
      const bool is_apart = kernels.inputs.size() > 1 && head >= num_heads;
      const PlacedTensor& input = kernels.inputs[is_apart ? 1 : 0];
      return kernel.read(input, (row * input.page_columns()) +
                                    ((head - (is_apart ? num_heads : 0)) * width) + column);
    }
    std::size_t which = 0;
    for (; head >= kernels.outputs[which].side(2); ++which) head -= kernels.outputs[which].side(2);
    const std::int64_t rows = kernels.output().batch_height() / kTileSide;
    const std::int64_t first =
        ((row / rows * kernels.outputs[which].side(2)) + head) * rows * width;
    kernel.write(kernels.outputs[which],
                 first + (which == 1 && transpose_k_heads == true ? (column * rows) + (row % rows)
                                                                  : (row % rows * width) + column));
  }

  // Cores share the rows of tiles or, if those are fewer than the cores, each head's part of them.
  void lower_tiles(KernelSet& kernels) const {
    const Launch& op = kernels.op;
    const PlacedTensor& input = kernels.inputs[0];
    const std::int64_t heads = num_heads + (2 * num_kv_heads.value_or(0));
    const std::int64_t width = kernels.output().page_columns();
    const std::int64_t rows = input.batch_height() / kTileSide;
    const bool is_by_tiles = transpose_k_heads == true || op.uses(OlderKernel::barrier_per_page);
    const bool is_by_heads = !is_by_tiles && input.page_rows() < area(op.grid);
    const std::int64_t together = is_by_tiles ? 1 : width;
    Shares shares = kernels::split_evenly(input.page_rows() * (is_by_heads ? heads : 1), op.grid,
                                          CoreOrder::by_columns);
    const std::int64_t units = is_by_heads ? 1 : heads * width / together;
    for (Share& share : shares) share = {share.core, share.first * units, share.count * units};

    const auto stage = [&](bool reads) {
      return [&, reads](DataKernel& kernel, const Share& /*share*/, std::int64_t unit) {
        const std::int64_t piece = unit * together / width;
        const std::int64_t row =
            is_by_heads ? (piece / rows / heads * rows) + (piece % rows) : piece / heads;
        for (std::int64_t i = 0; i < together; ++i) {
          move_tile(kernels, kernel, reads, row, (is_by_heads ? piece / rows : piece) % heads,
                    (unit * together % width) + i);
        }
        reads ? kernel->read_barrier() : kernel->write_barrier();
      };
    };
    const std::int64_t bytes = together * input.page_bytes();
    Pipeline pipeline{stage(true), {}, stage(false), bytes, bytes, 4};
    if (transpose_k_heads == true)
      pipeline.passes = {{"transpose", Math::copy, 1, input.type, input.type}};
    kernels.add_pipeline(shares, pipeline);
  }

  // A core copies each head's rows within its own shard, and K's tiles one by one to transpose
  // them.
  void lower_shards(KernelSet& kernels) const {
    const PlacedTensor& input = kernels.inputs[0];
    const std::int64_t heads = num_heads + (2 * num_kv_heads.value_or(0));
    const std::int64_t width = kernels.output().page_columns();
    if (input.memory.sharding != Sharding::block || !input.memory.is_l1 ||
        kernels.inputs.size() > 1)
      kernels.refuse("for shards other than blocks of one input");
    kernels.unmeasured_part = "splitting heads within shards";
    const std::int64_t tiles = input.shard_page_rows() * input.shard_page_columns();
    const std::int64_t transposed =
        transpose_k_heads == true ? tiles * num_kv_heads.value_or(0) / heads : 0;
    kernels.add_circular_buffer("k", 1, transposed * input.page_bytes());
    const double call_cycles = kernels.cost("direct_call");
    for (const Share& share : kernels::split_by_shards(input)) {
      DataKernel reader = kernels.reader(share.core, transposed > 0);
      reader.read_own(transposed, input.page_bytes(), call_cycles);
      reader->read_barrier().reserve("k").push("k");
      reader.read_own((tiles - transposed) / width, width * input.page_bytes(), call_cycles);
      reader->read_barrier();
      if (transposed == 0) continue;
      ComputeKernel compute = kernels.compute(share.core);
      compute->wait_front("k");
      compute.run({"transpose", Math::copy, transposed, input.type, input.type});
    }
  }
};

template std::shared_ptr<const Attributes> defaults_of<SplitHeads>();

}  // namespace npe::detail::ops
