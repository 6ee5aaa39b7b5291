// Layer norm and RMS norm. The sums that the cores of a sharded row exchange are left out.

#include "ops/definition.hpp"
#include "ops/norm/row_passes.hpp"

namespace npe::detail::ops {

struct LayerNorm : Definition<LayerNorm> {
  static Signature describe() {
    return {.functions = {"layer_norm", "rms_norm"},
            .op_codes = {{"layernorm", "layer_norm"}},
            .inputs = {{"input_tensor"},
                       {"residual_input_tensor", Parameter::like_first},
                       {"weight", Parameter::optional},
                       {"bias", Parameter::optional}},
            .report_keys =
                "norm_type distributed_norm_stage eps compute_with_storage_grid_size subblock_w "
                "block_h block_w inplace",
            .shards_in_rectangle = true,
            .family = "norm"};
  }

  void from_report(ReportedCall& call) override {
    require(!call.attributes["distributed_norm_stage"].name().ends_with("all_gather"),
            "layer_norm has no model for a row that is spread over chips");
    if (call.attributes["norm_type"].name() == "rmsnorm") call.op.function = "rms_norm";
    keep_reported_precision(call);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const std::int64_t width = op.inputs[0].side(0);
    for (const TensorSpec& other : op.inputs) {
      // A weight may be folded into rows of 32.
      if (other.side(0) != width && other.batches() * other.side(1) * other.side(0) != width)
        refuse_shapes(op.inputs[0], other, "of the input and its weight or bias differ in width");
    }
    return {op.inputs[0]};
  }

  void choose(DeviceOp& op) override {
    const Settings& settings = op.call.settings;
    op.fp32_dest_acc = settings.fp32_dest_acc.value_or(op.function == "layer_norm");
    op.packer_l1_acc = settings.packer_l1_acc.value_or(false);
  }

  void check(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs[0];
    const MemoryConfig& memory = input.memory;
    check_row_type(op);
    if (!input.is_sharded()) return;
    require(memory.sharding != Sharding::height, "a norm's input cannot be sharded by height");
    require(op.output().memory == memory, "a norm's output needs the shards of its sharded input");
    const Core cores = memory.bounds().size();
    require(area(cores) == memory.core_count() &&
                area(cores) == input.shard_rows() * input.shard_columns(),
            "a norm's shard grid must be a rectangle with no more cores than shards");
    require(input.shard_rows() > 1 || !memory.by_columns || cores.column == 1 || cores.row > 1,
            "a norm's shards on one row of cores must be row_major");
    for (const kernels::Input& other : op.inputs) {
      require(other.name != "residual_input_tensor" || other.memory == memory,
              "a norm's residual needs the shards of its sharded input");
    }
  }

  // Two copies of a shard, the rows' sums at each stage, and the sums that other cores send.
  static std::int64_t sharded_buffer_bytes(const Launch& op) {
    const TensorSpec& input = op.inputs[0];
    const std::int64_t height = input.shard_page_rows();
    const std::int64_t width = input.shard_page_columns();
    const std::int64_t sums = op.function == "rms_norm" ? 1 : 2;
    const std::int64_t tiles = (2 * height * width) + (((2 * sums) + 1) * height) +
                               divide_up(height, input.shard_columns()) +
                               (sums * input.shard_columns());
    std::int64_t bytes =
        tiles * tile_bytes(op.fp32_dest_acc ? DataType::float32 : DataType::bfloat16);
    for (const TensorSpec& other : op.inputs)
      bytes += other.is_sharded() ? 0 : width * tile_bytes(other.type);
    return bytes;
  }

  // Only a layer norm sums each row, and subtracts its mean.
  void lower(KernelSet& kernels) const override {
    RowPasses{kernels.op.function == "rms_norm" ? 0U : 2U, kernels.cost("norm.row"), 0, true}.lower(
        kernels);
    if (kernels.op.inputs[0].is_in_shards_of_l1())
      kernels.buffer_bytes += sharded_buffer_bytes(kernels.op);
  }
};

template std::shared_ptr<const Attributes> defaults_of<LayerNorm>();

}  // namespace npe::detail::ops
