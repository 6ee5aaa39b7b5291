// A product of tiled matrices, with a bias. ttnn builds it in five ways, so the other files of this
// folder hold its configs, its kernels and its candidates.

#include "ops/change.hpp"
#include "ops/definition.hpp"
#include "ops/matmul/config.hpp"

namespace npe::detail::ops {
namespace {

ProgramConfig printed_config(const Printed& printed) {
  constexpr auto kClasses = std::to_array<std::string_view>(
      {"MatmulMultiCoreReuseMultiCastProgramConfig", "MatmulMultiCoreReuseMultiCast1DProgramConfig",
       "MatmulMultiCoreReuseProgramConfig", "MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig",
       "MinimalMatmulConfig"});
  const auto* const known = std::ranges::find(kClasses, printed.word);
  require(known != kClasses.end(), fmt::format("there is no model for a {}", printed.word));
  require(printed["gather_in0"].flag() != true,
          "there is no model for a matmul that gathers its first input in a ring");
  const auto pair = [&](const char* height,
                        const char* width) -> std::optional<ProgramConfig::Pair> {
    if (printed[height].integer().value_or(0) == 0) return std::nullopt;
    return {{printed[height].integer().value_or(0), printed[width].integer().value_or(0)}};
  };
  const auto kind = static_cast<MatmulKind>(known - kClasses.begin());
  const bool is_minimal = kind == MatmulKind::minimal;
  return {kind,
          printed["compute_with_storage_grid_size"].core(),
          printed[is_minimal ? "K_block_size" : "in0_block_w"].integer(),
          printed["per_core_M"].integer(),
          printed["per_core_N"].integer(),
          is_minimal ? pair("M_block_size", "N_block_size") : pair("out_block_h", "out_block_w"),
          is_minimal ? pair("subblock_h", "subblock_w") : pair("out_subblock_h", "out_subblock_w"),
          printed["mcast_in0"].flag().value_or(false),
          printed["transpose_mcast"].flag().value_or(false),
          printed["fuse_batch"].flag(),
          printed["num_workers_per_dram_bank"].integer()};
}

// The first input's shards are as high as a core's part of the output.
void shard_for_config(const ProgramConfig& config, ReportedCall& call) {
  TensorSpec& a = call.op.inputs[0];
  const Core grid = config.grid.value_or(call.grid);
  const std::int64_t step = config.in0_block_w.value_or(0);
  const std::int64_t height = kTileSide * config.per_core_m.value_or(0);
  const std::int64_t per_core_n = config.per_core_n.value_or(0);
  require(std::min({step, height, per_core_n, area(grid)}) > 0,
          "its program config lacks the sizes that its shards follow from");
  if (call.inherited[0].value_or(MemoryConfig{}).shard_height == height)
    take_shards(a, call.inherited[0]);
  std::int64_t across = config.transpose_mcast ? grid.row : grid.column;
  if (a.memory.sharding == Sharding::height) across = 1;
  if (a.memory.sharding == Sharding::width)
    across = std::min(divide_up(extent_of(call.output).second, per_core_n), area(grid));
  const std::int64_t width = kTileSide * divide_up(extent_of(a).second, across * step) * step;
  MemoryConfig memory{true, a.memory.sharding, {}, height, width, config.transpose_mcast};
  memory.use_grid(grid);
  take_shards(a, memory);
}

// With the parameters that the row prints for it.
std::string printed_activation(const std::string& name, const Printed& attributes) {
  std::vector<std::string_view> values;
  for (const Printed& value : attributes.find("param").items) values.push_back(value.word);
  return values.empty() ? name : fmt::format("{}({})", name, fmt::join(values, ", "));
}

// ttnn's default choice needs each core of a rectangle to hold a block.
void check_default_blocks(const TensorSpec& a) {
  const Core grid = a.memory.bounds().size();
  require(a.memory.sharding != Sharding::block || std::min(grid.column, grid.row) == 1 ||
              area(grid) == a.shard_rows() * a.shard_columns(),
          "without a config, the first input's shard grid must have no more cores than shards");
}

// The other function has other defaults, and the results must stay the same.
void become_linear(const DeviceOp& before, Op& after) {
  after.function = "matmul";
  after.settings.fidelity = after.settings.fidelity.value_or(before.fidelity);
  after.settings.fp32_dest_acc = before.fp32_dest_acc;
  after.settings.packer_l1_acc = before.packer_l1_acc;
  after.outputs[0].memory = after.outputs[0].memory.value_or(before.output().memory);
}

}  // namespace

struct Matmul : Definition<Matmul> {
  std::optional<ProgramConfig> config;
  std::optional<Core> core_grid;
  std::optional<bool> fuses_bias;  ///< If not, an op of its own follows for it.
  std::optional<bool> fuses_activation;
  std::optional<bool> transpose_a;
  std::optional<bool> transpose_b;
  MatmulConfig chosen;
  NPE_FIELDS(config, core_grid, fuses_bias, fuses_activation, transpose_a, transpose_b)

  static Signature describe() {
    return {
        .functions = {"matmul", "linear", "minimal_matmul"},
        .op_codes = {{"matmul", "matmul"}, {"minimalmatmul", "minimal_matmul"}},
        .inputs = {{"input_tensor_a"}, {"input_tensor_b"}, {"bias", Parameter::optional}},
        .report_keys =
            "bcast_batch user_run_batched transpose_a transpose_b user_core_coord "
            "user_fused_activation fused_activation output_tile chunks=1 dim=-1 "
            "compute_with_storage_grid_size allowed_worker_cores in0_block_w per_core_M per_core_N "
            "out_block_h out_block_w out_subblock_h out_subblock_w mcast_in0 transpose_mcast "
            "fuse_batch gather_in0 hop_cores num_global_cb_receivers num_workers_per_dram_bank "
            "M_block_size K_block_size N_block_size subblock_h subblock_w",
        .has_weights = true,
        .takes_activations = true,
        .family = "matmul",
        .config_keys = matmul_config_keys()};
  }

  void from_report(ReportedCall& call) override {
    // A bias is one row, which an old report pads to a tile.
    const bool may_be_bias = call.op.inputs.size() == 3 && call.output.height() <= kTileSide &&
                             (call.output.side(1) == 1 || call.output.side(1) == kTileSide);
    if (call.op.inputs.size() > 2 && !may_be_bias && call.ends_with_output())
      call.op.inputs.pop_back();
    // The config repeats the activation that the caller gave beside it.
    Settings& settings = call.op.settings;
    if (!settings.activations.empty())
      settings.activations = {printed_activation(settings.activations[0], call.attributes)};
    settings.approximate.reset();
    if (call.attributes["compute_kernel_config"]["math_approx_mode"].flag() == true)
      settings.approximate = true;
    if (settings.approximate && settings.activations == std::vector<std::string>{"gelu"})
      settings.activations = {"gelu(0)"};
    for (const std::int64_t side : call.attributes["output_tile"]["tile_shape"].integers())
      require(side == kTileSide, "its output_tile is not 32 x 32, which has no model");
    if (call.attributes["transpose_a"].flag() == true) transpose_a = true;
    if (call.attributes["transpose_b"].flag() == true) transpose_b = true;
    const Printed& printed =
        call.attributes[call.attributes["config"] ? "config" : "program_config"];
    if (printed.word.ends_with("Config") && printed.word != "MatmulMultiCoreProgramConfig") {
      config = printed_config(printed);
    } else {
      core_grid = call.attributes["user_core_coord"].core();
      require(area(core_grid.value_or(call.grid)) > 0, "its core grid has no cores");
    }
    call.chooses_output_shards = call.op.function == "matmul";
    if (call.chooses_output_shards && config && call.op.inputs[0].lacks_shards())
      shard_for_config(*config, call);
  }

  std::optional<Core> shard_grid() const override {
    return config && config->grid ? config->grid : core_grid;
  }

  // As it multiplies.
  TensorSpec operand(const Launch& op, std::size_t index) const {
    TensorSpec spec = op.inputs[index];
    if ((index == 0 ? transpose_a : transpose_b) != true) return spec;
    require(spec.shape.size() >= 2 && op.function != "minimal_matmul",
            "only matmul and linear transpose an input, and it needs two dimensions");
    require(!spec.is_sharded(), "there is no model for transposing a sharded input");
    std::swap(spec.shape.back(), spec.shape[spec.shape.size() - 2]);
    return spec;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec a = operand(op, 0);
    const TensorSpec b = operand(op, 1);
    if (a.side(0) != b.side(1) || b.shape.size() < 2)
      refuse_shapes(a, b,
                    fmt::format("do not multiply: {} columns meet {} rows", a.side(0), b.side(1)));
    if (a.batches() != b.batches() && a.batches() > 1 && b.batches() > 1)
      refuse_shapes(a, b, "do not multiply: their batches differ");
    if (op.inputs.size() > 2 && op.inputs[2].width() != b.width())
      refuse_shapes(b, op.inputs[2], "of the weights and the bias differ in width");
    for (const TensorSpec& input : op.inputs) {
      require(input.is_tiled, "inputs: a matmul's inputs must be in the tile layout");
      require(input.type < DataType::int32, "inputs: a matmul's inputs must be floats");
    }
    Shape shape = broadcast_shape(a, b, 2);
    shape.back() = b.side(0);
    shape[shape.size() - 2] = a.side(1);
    if (op.function != "minimal_matmul") return {{shape, a.type}};
    return {op.like_first(shape)};
  }

  // ttnn raises the fidelity only where the caller has left everything to it.
  Fidelity usual_fidelity(const Launch& op) const {
    const DataType a = op.inputs[0].type;
    const DataType b = op.inputs[1].type;
    if (op.function == "minimal_matmul") return Fidelity::hifi2;
    if (a == DataType::float32 && b == DataType::float32) return highest_fidelity_with_fp32(op);
    return config || core_grid || (is_block_float(a) && is_block_float(b)) ? Fidelity::lofi
                                                                           : Fidelity::hifi2;
  }

  // Left to itself, ttnn fuses only where it is sure not to fall back on `multi_core`.
  bool usually_fuses_bias(const Launch& op) const {
    if (config || op.function == "minimal_matmul") return true;
    const bool is_sure =
        core_grid || is_all_in_dram(op) || (op.inputs[0].is_sharded() && !op.output().memory.is_l1);
    return is_sure && can_fuse_bias(op, MatmulKind::two_d);
  }

  // ttnn takes a sharded matmul's activation only within a config, so there it is fused.
  bool usually_fuses_activation(const Launch& op) const {
    if (config || core_grid || op.function == "minimal_matmul") return true;
    return op.inputs[0].is_sharded() && op.inputs[1].batches() == 1 && fuses_bias != false;
  }

  void choose(DeviceOp& op) override {
    const Settings& settings = op.call.settings;
    require(!op.output().updated_input, "output: a matmul cannot update an input in place");
    for (const std::size_t i : {0, 1}) op.inputs[i].shape = operand(op, i).shape;
    op.fidelity = settings.fidelity.value_or(usual_fidelity(op));
    if (op.function == "minimal_matmul") {
      op.fp32_dest_acc = settings.fp32_dest_acc.value_or(true);
      op.packer_l1_acc = settings.packer_l1_acc.value_or(true);
    }
    // Of its activations, only GELU follows the compute config in approximating.
    if (settings.activations.empty() || !settings.activations[0].starts_with("gelu"))
      op.approximates = std::ranges::count(settings.activations, "sigmoid(4, 1)") > 0;
    if (op.inputs.size() > 2) fuses_bias = fuses_bias.value_or(usually_fuses_bias(op));
    if (!settings.activations.empty())
      fuses_activation = fuses_activation.value_or(usually_fuses_activation(op));
    at_place("config", [&] {
      chosen = config ? config->completed(op)
                      : ttnn_matmul_config(op, core_grid, fuses_bias.value_or(false));
    });
    chosen.transposes = {transpose_a == true, transpose_b == true};
    core_grid.reset();
    config = ProgramConfig::of(chosen);
    op.program_grid = chosen.grid;
    shard_output_as_computed(op, chosen);
    if (!gives_wrong_values(op, chosen)) return;
    op.warnings.add("config-gives-wrong-values", [] {
      return "ttnn accepts this reuse config, but computes wrong values with it: per_core_M is "
             "less than M, and there are more blocks than cores. Set per_core_M to M";
    });
  }

  void check(const DeviceOp& op) const override {
    const auto& given = static_cast<const Matmul&>(*op.call.attributes);
    const std::vector<std::string>& activations = op.call.settings.activations;
    // A saved op, which has its compute_grid, may show the core grid that its config came from.
    require(!given.config || !given.core_grid || op.call.settings.compute_grid,
            "give either a config or a core_grid, not both");
    if (given.core_grid && !given.config) {
      op.require_cores(*given.core_grid);
      require(fuses_activation != true || op.inputs[1].batches() == 1,
              "with a core_grid, batched weights forbid an activation");
    }
    require(fuses_activation != true || chosen.is_apart() ||
                can_fuse_activations(activations, chosen.kind),
            fmt::format("ttnn cannot fuse {} into a matmul", fmt::join(activations, " and ")));
    at_place("config", [&] {
      if (!given.config) check_default_blocks(op.inputs[0]);
      MatmulConfig complete = chosen;
      if (chosen.kind != MatmulKind::multi_core) complete_matmul_config(op, complete);
      check_matmul_rules(op, complete);
    });
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    const bool adds_bias = op.inputs.size() > 2 && fuses_bias == false;
    const bool activates =
        !op.call.settings.activations.empty() && (adds_bias || fuses_activation == false);
    if (!adds_bias && !activates) return {};
    std::vector<Op> calls{op.pinned()};
    const auto follow = [&](std::string_view function) -> Op& {
      Op& next = calls.emplace_back(op.part(function, {{op.output()}}));
      next.outputs[0].memory = op.output().memory;
      return next;
    };
    if (adds_bias) {
      calls[0].inputs.pop_back();
      follow("add").inputs.push_back({static_cast<const TensorSpec&>(op.inputs[2])});
    }
    if (activates) {
      calls[0].settings.activations.clear();
      Settings& settings = follow("identity").settings;
      settings.activations = op.call.settings.activations;
      settings.approximate = op.approximates;
    }
    return calls;
  }

  void change(const Change& change, const DeviceOp& before, Op& after) override {
    const bool has_own_keys = has_config_for(change, signature());
    if (change.core_grid) core_grid = {change.core_grid->x, change.core_grid->y};
    if (change.config_kind != "auto" && (change.config_kind || has_own_keys)) {
      config = changed_config(static_cast<const Matmul&>(*before.attributes).chosen, change);
      core_grid.reset();
      const MatmulKind kind = config->kind.value_or(MatmulKind{});
      if (after.function == "minimal_matmul" && kind != MatmulKind::minimal)
        become_linear(before, after);
      if (before.inputs.size() > 2) fuses_bias = can_fuse_bias(before, kind);
      if (!after.settings.activations.empty()) {
        fuses_activation = fuses_bias != false && config_value(change, "fuses_activation") != 0 &&
                           can_fuse_activations(after.settings.activations, kind);
      }
    } else if (change.config_kind || change.core_grid || is_sharding(change)) {
      config.reset();
      fuses_bias = fuses_activation = std::nullopt;
    }
  }

  std::vector<Candidate> candidates(const DeviceOp& op, const Freedom& freedom) const override {
    return matmul_candidates(op, chosen, freedom);
  }

  std::optional<double> flops(const Launch& op) const override {
    const TensorSpec& output = op.output();
    return 2 * as_real(output.batches() * output.side(1) * output.side(0)) *
           as_real(op.inputs[0].side(0));
  }

  void lower(KernelSet& kernels) const override { lower_matmul(kernels, chosen); }
};

template std::shared_ptr<const Attributes> defaults_of<Matmul>();

}  // namespace npe::detail::ops
