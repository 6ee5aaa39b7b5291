// Layer norm and RMS norm.

#include "ops/definition.hpp"
#include "ops/norm/row_sweeps.hpp"
#include "ops/norm/sharded_norm.hpp"

namespace npe::detail::ops {

/// ttnn's LayerNormShardedMultiCoreProgramConfig, which only repeats the input's shards.
struct NormConfig {
  std::optional<Core> compute_with_storage_grid_size;
  std::optional<std::int64_t> subblock_w;
  std::optional<std::int64_t> block_h;
  std::optional<std::int64_t> block_w;
  std::optional<bool> inplace;
  std::optional<bool> legacy_reduction;
  std::optional<bool> legacy_rsqrt;
  std::optional<bool> use_welford;
  NPE_FIELDS(compute_with_storage_grid_size, subblock_w, block_h, block_w, inplace,
             legacy_reduction, legacy_rsqrt, use_welford)
};

struct LayerNorm : Definition<LayerNorm> {
  std::optional<NormConfig> program_config;
  NPE_FIELDS(program_config)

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
            .suits_shards = true,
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
    require(program_config.value_or(NormConfig{}).use_welford != true,
            "there is no model for use_welford");
    program_config.reset();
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

  void lower(KernelSet& kernels) const override {
    kernels.inputs[0].is_in_shards_of_l1() ? lower_sharded_norm(kernels)
                                           : sweeps_of(kernels).lower(kernels);
  }

 private:
  // A row stays in L1 between its sweeps: as it came, centred, squared, and with each weight.
  static bool holds_row(const Launch& op) {
    std::int64_t bytes = 2 * tile_bytes(op.kept_type());
    for (const kernels::Input& input : op.inputs)
      bytes += input.name == "residual_input_tensor" ? 0 : tile_bytes(input.type);
    return as_real(bytes * op.inputs[0].page_columns()) < 0.95 * op.device.constants.l1_op_bytes;
  }

  // Only a layer norm sums each row, and subtracts its mean. A row that L1 cannot hold is read
  // again for each sweep, and so are the weights.
  static RowSweeps sweeps_of(KernelSet& kernels) {
    const Launch& op = kernels.op;
    const DataType kept = op.kept_type();
    const auto pass = [&](std::string_view name, Math math) {
      return Pass{.name = name,
                  .math = math,
                  .from = kept,
                  .to = kept,
                  .with = math == Math::reduce_rows ? std::nullopt : std::optional(kept),
                  .with_column = name == "centre" || name == "normalise"};
    };
    const bool centres = op.function == "layer_norm";
    const bool holds = holds_row(op);
    Sweep arrival{{kernels.inputs.data()}, {}, {}};
    if (const PlacedTensor* residual = kernels.input("residual_input_tensor")) {
      arrival.read.push_back(residual);
      arrival.passes.push_back(pass("residual", Math::add));
    }
    RowSweeps plan;
    plan.has_even_blocks = op.predates(kernels::kFlushingRelease);
    plan.buffered_tiles = holds ? op.inputs[0].page_columns() : 0;
    const auto add_sweep = [&](std::string_view name, Math math) -> Sweep& {
      Sweep& sweep = plan.sweeps.emplace_back(plan.sweeps.empty() || !holds ? arrival : Sweep{});
      if (!holds && centres && plan.sweeps.size() > 1)
        sweep.passes.push_back(pass("centre", Math::add));
      sweep.passes.push_back(pass(name, math));
      return sweep;
    };
    if (centres) add_sweep("mean", Math::reduce_rows);
    if (centres && holds) add_sweep("centre", Math::add);
    add_sweep("square", Math::multiply);
    (holds ? plan.sweeps.emplace_back() : plan.sweeps.back())
        .passes.push_back(pass("variance", Math::reduce_rows));
    plan.sweeps.back().after = {pass("root", Math::add)};
    plan.sweeps.back().after[0].vector_cycles = kernels.cost.vector("rsqrt");
    Sweep& last = add_sweep("normalise", Math::multiply);
    for (const auto& [name, math] :
         {std::pair("weight", Math::multiply), std::pair("bias", Math::add)}) {
      const PlacedTensor* weight = kernels.input(name);
      if (weight == nullptr) continue;
      (holds ? plan.weights : last.read).push_back(weight);
      last.passes.push_back(pass(name, math));
      last.passes.back().with = weight->type;
    }
    last.passes.back().to = op.output().type;
    last.passes.back().vector_cycles = kernels.cost.vector_work();
    return plan;
  }
};

template std::shared_ptr<const Attributes> defaults_of<LayerNorm>();

}  // namespace npe::detail::ops
