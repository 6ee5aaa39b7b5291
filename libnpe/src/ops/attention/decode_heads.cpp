// In decode, a row of a tile is a user before the heads are split, and a head after. So both
// directions gather single rows. A row is two lines, and each of a core's processors takes one.

#include "ops/attention/flash.hpp"

namespace npe::detail::ops {
namespace {

std::array<DataKernel, 2> both_processors(KernelSet& kernels, Core core) {
  return {kernels.reader(core, false), kernels.writer(core, false)};
}

std::int64_t line_bytes_of(const TensorSpec& tensor) {
  return kTileSide / 2 * tensor.element_bytes();
}

void require_plain_tiles(const TensorSpec& input) {
  require(
      input.shape.size() == 4 && input.side(3) == 1 && input.is_tiled &&
          (input.type == DataType::bfloat16 || input.type == DataType::float32),
      "the input has four dimensions, of which the first is 1, in tiles of bfloat16 or float32");
}

}  // namespace

struct SplitDecodeHeads : Definition<SplitDecodeHeads> {
  std::int64_t num_heads = 0;
  std::optional<std::int64_t> num_kv_heads;
  std::optional<bool> overlap_qk_coregrid;
  NPE_FIELDS(num_heads, num_kv_heads, overlap_qk_coregrid)

  static Signature describe() {
    return {.functions = {"nlp_create_qkv_heads_decode"},
            .op_codes = {{"nlpcreateqkvheadsdecode", "nlp_create_qkv_heads_decode"},
                         {"nlpcreateheadsdecode", "nlp_create_qkv_heads_decode"}},
            .report_keys = "head_dim num_q_heads num_kv_heads overlap_qk_coregrid",
            .keeps_types = true,
            .family = "attention"};
  }

  void from_report(ReportedCall& call) override {
    call.keep_inputs(1);
    num_heads = call.outputs[0].side(1);
    num_kv_heads = call.output.side(1);
    overlap_qk_coregrid = call.attributes["overlap_qk_coregrid"].flag();
    call.keep_all_outputs();
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    const std::int64_t kv_heads = *(num_kv_heads = num_kv_heads.value_or(num_heads));
    require_plain_tiles(input);
    require(num_heads >= 1 && kv_heads >= 1 &&
                input.side(0) % ((num_heads + (2 * kv_heads)) * kTileSide) == 0,
            "the input must divide into num_heads and twice num_kv_heads heads of whole tiles");
    require(num_heads >= kv_heads, "num_heads is at least num_kv_heads");
    require(input.side(2) == 1 && input.side(1) <= kTileSide, "the input has at most 32 users");
    std::vector<TensorSpec> outputs;
    for (const std::int64_t heads : {num_heads, kv_heads, kv_heads}) {
      outputs.push_back(
          {{1, input.side(1), heads, input.side(0) / (num_heads + (2 * kv_heads))}, input.type});
      outputs.back().memory = row_on_each_core(outputs.back(), op.grid);
    }
    return outputs;
  }

  void choose(DeviceOp& op) override {
    require(op.output().memory.sharding == Sharding::height, "the outputs are sharded by height");
    for (TensorSpec& output : op.outputs) output.memory = row_on_each_core(output, op.grid);
  }

  // A line is less than Blackhole's DRAM can give, so there it is read with its neighbour and
  // copied.
  void lower(KernelSet& kernels) const override {
    const PlacedTensor& input = kernels.inputs[0];
    const std::int64_t width = kernels.output().page_columns();
    const std::int64_t line_bytes = line_bytes_of(input);
    const std::int64_t read_bytes =
        input.memory.is_l1 ? line_bytes
                           : std::max<std::int64_t>(
                                 line_bytes, std::llround(kernels.op.device.constants.flit_bytes));
    for (std::int64_t user = 0; user < input.side(1); ++user) {
      for (DataKernel& kernel : both_processors(kernels, kernels.output().shard_core(user, 0))) {
        for (std::int64_t page = 0; page < input.pages(); ++page) {
          kernel.move(true, input, page, user * line_bytes, read_bytes);
          if ((page + 1) % width != 0 || input.is_sharded()) continue;
          kernel->read_barrier();
          if (read_bytes == line_bytes) continue;
          kernel.read_own(width, line_bytes, kernels.cost("read"));
          kernel->read_barrier();
        }
        kernel->read_barrier();
      }
    }
  }
};

struct JoinDecodeHeads : Definition<JoinDecodeHeads> {
  std::int64_t num_heads = 0;
  NPE_FIELDS(num_heads)

  static Signature describe() {
    return {.functions = {"nlp_concat_heads_decode"},
            .op_codes = {{"nlpconcatheadsdecode", "nlp_concat_heads_decode"}},
            .report_keys = "num_heads on_subcoregrids sub_core_grids",
            .keeps_types = true,
            .family = "attention"};
  }

  void from_report(ReportedCall& call) override {
    TensorSpec& input = call.op.inputs[0];
    call.keep_inputs(1);
    num_heads = call.output.side(0) / input.side(0);
    if (input.lacks_shards()) input.memory = row_on_each_core(input, call.grid);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    require_plain_tiles(input);
    require(input.is_in_shards_of_l1() && input.memory.shard_height == input.batch_height() &&
                input.shard_columns() == 1 && input.side(2) <= kTileSide,
            "the input must be sharded by height, with each of at most 32 users on a core");
    require(num_heads >= 1 && num_heads <= std::min(input.batch_height(), area(op.grid)),
            "num_heads must be at least 1, and at most the input's rows and the grid's cores");
    TensorSpec output{{1, 1, kTileSide, num_heads * input.width()},
                      input.type,
                      true,
                      {true, Sharding::width, {}, kTileSide, input.width()}};
    output.memory.use_grid(op.grid);
    tensor::drop_idle_cores(output);
    return {output};
  }

  void lower(KernelSet& kernels) const override {
    const PlacedTensor& input = kernels.inputs[0];
    const std::int64_t width = input.page_columns();
    if (!kernels.output().is_in_shards_of_l1() || kernels.output().shard_columns() != num_heads)
      kernels.refuse("unless each head of its output lies on a core of its own");
    for (std::int64_t head = 0; head < num_heads; ++head) {
      for (DataKernel& kernel : both_processors(kernels, kernels.output().shard_core(0, head))) {
        for (std::int64_t i = 0; i < input.side(2) * width; ++i) {
          kernel.move(true, input, (i / width * input.shard_page_rows() * width) + (i % width), 0,
                      line_bytes_of(input));
        }
        kernel->read_barrier();
      }
    }
  }
};

template std::shared_ptr<const Attributes> defaults_of<SplitDecodeHeads>();
template std::shared_ptr<const Attributes> defaults_of<JoinDecodeHeads>();

}  // namespace npe::detail::ops
