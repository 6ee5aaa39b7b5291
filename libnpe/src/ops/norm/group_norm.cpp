// Normalises groups of channels over whole images, which are `[batch, 1, pixels, channels]`.

#include "ops/conv/image_chain.hpp"
#include "ops/definition.hpp"
#include "ops/norm/group_norm_plan.hpp"

namespace npe::detail::ops {

struct GroupNorm : Definition<GroupNorm> {
  std::int64_t num_groups = 0;
  std::optional<Core> core_grid;
  bool inplace = true;
  std::optional<std::string> output_layout;
  std::optional<std::int64_t> num_out_blocks;
  bool use_welford = false;
  std::optional<bool> synthesize_negative_mask;  // As ttnn does where L1 is too small without.
  NPE_FIELDS(num_groups, core_grid, inplace, output_layout, num_out_blocks, use_welford,
             synthesize_negative_mask)

  static Signature describe() {
    return {.functions = {"group_norm"},
            .op_codes = {{"groupnorm", "group_norm"}},
            .inputs = {{"input_tensor"},
                       {"input_mask", Parameter::optional},
                       {"weight", Parameter::optional},
                       {"bias", Parameter::optional},
                       {"negative_mask", Parameter::optional}},
            .report_keys =
                "eps num_groups compute_with_storage_grid_size im_data_format out_data_format "
                "inplace output_layout num_out_blocks synthesize_negative_mask",
            .has_weights = true,
            .keeps_types = true,
            .family = "norm"};
  }

  void from_report(ReportedCall& call) override {
    const Printed& config = call.attributes["program_config"];
    TensorSpec& input = call.op.inputs[0];
    num_groups = call.attributes["num_groups"].integer().value_or(0);
    core_grid = config["compute_with_storage_grid_size"].core();
    require(area(core_grid.value_or(call.grid)) > 0, "its core grid has no cores");
    inplace = config["inplace"].flag() == true;
    output_layout = call.output.is_tiled ? "tile" : "row_major";
    num_out_blocks = config["num_out_blocks"].integer();
    synthesize_negative_mask = call.attributes["synthesize_negative_mask"].flag() == true;
    // The weight and the bias are row-major, and the masks are tiled.
    std::array<std::vector<std::string>, 2> names{
        {{"bias", "weight"}, {"negative_mask", "input_mask"}}};
    for (kernels::Input& one : std::span(call.op.inputs).subspan(1)) {
      std::vector<std::string>& left = names[one.is_tiled ? 1 : 0];
      require(!left.empty(), "it has more inputs than a weight, a bias and two masks");
      one.name = left.back();
      left.pop_back();
    }
    take_shards(input, call.output.memory);
    if (inplace) call.updates(0);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& input = op.inputs[0];
    require(!use_welford, "there is no model of group norm with use_welford");
    require(input.shape.size() == 4 && input.shape[1] == 1,
            "the input must be [batch, 1, pixels, channels]");
    require(num_groups > 0 && input.side(0) % num_groups == 0,
            "num_groups must be given, and divide the channels");
    require(input.memory.sharding != Sharding::width && (input.memory.is_l1 || !input.is_sharded()),
            "the input must be interleaved, or sharded in L1 by height or in blocks");
    TensorSpec output{input.shape, input.type, input.is_tiled,
                      inplace ? input.memory : MemoryConfig{}};
    if (output_layout) output.is_tiled = position_among(*output_layout, {"tile", "row_major"}) == 0;
    return {output};
  }

  void choose(DeviceOp& op) override {
    kernels::Input& input = op.inputs[0];
    op.fp32_dest_acc = op.call.settings.fp32_dest_acc.value_or(input.type == DataType::float32);
    if (op.call.inputs[0].lacks_shards()) {
      input.memory = group_norm_shards(input, num_groups, core_grid.value_or(op.grid));
      core_grid = input.memory.bounds().size();
      if (op.output().is_sharded()) op.outputs[0].memory = input.memory;
    }
    if (inplace && input.is_sharded() && input.is_tiled == op.output().is_tiled)
      op.outputs[0] = {input, 0};
    if (input.is_sharded()) {
      if (!synthesize_negative_mask && !input.is_tiled && !op.output().is_tiled)
        synthesize_negative_mask = !fits(op, input, false, 1);
      return;
    }
    if (!core_grid) {
      require(!num_out_blocks, "num_out_blocks needs a core_grid");
      core_grid = group_norm_grid(input, num_groups, op.grid);
      require(core_grid.has_value(), "no grid of cores gets whole tiles and groups of this input");
      num_out_blocks = -1;
    }
    op.program_grid = core_grid.value_or(op.grid);
  }

  void check(const DeviceOp& op) const override {
    require(op.inputs[0].is_tiled || op.inputs[0].is_sharded() || op.device.arch != "blackhole",
            "on Blackhole, an interleaved input must be tiled");
    const TensorSpec& input = op.inputs[0];
    const TensorSpec& output = op.output();
    require((input.type == DataType::bfloat16 || input.type == DataType::float32) &&
                output.type == input.type,
            "the input and the output must both be of bfloat16, or both of float32");
    require(!inplace || (input.is_sharded() && !input.is_tiled && !output.is_tiled),
            "inplace, which is on by default, needs a sharded row-major input and output");
    require(input.batch_height() % kTileSide == 0, "an image's pixels must be a multiple of 32");
    if (input.is_sharded()) {
      const Core size = input.memory.bounds().size();
      require(output.memory == input.memory, "a sharded input needs an output in the same shards");
      require(area(size) == input.shard_rows() * input.shard_columns() &&
                  core_grid.value_or(size) == size,
              "the shards must fill a rectangle of cores, which is the core_grid");
      require(input.height() % input.memory.shard_height == 0 &&
                  input.width() % input.memory.shard_width == 0,
              "the shards must divide the input evenly");
    } else {
      require(suits_group_norm(input, num_groups, op.program_grid),
              "core_grid: its cores must get even parts of the rows of tiles and of the images");
    }
    check_further_inputs(op);
  }

  // ttnn converts an interleaved row-major tensor in an op of its own, unless the group norm has
  // many evenly loaded cores, and room for it.
  std::vector<Op> parts(const DeviceOp& op) const override {
    constexpr std::int64_t kMostCoresForOwnTilize = 32;
    constexpr double kUsableShare = 0.95;
    const TensorSpec& input = op.inputs[0];
    const bool is_out_tiled = op.output().is_tiled;
    if (input.is_sharded() || (input.is_tiled && is_out_tiled)) return {};
    const GroupNormPlan own = plan(op);
    const bool suits_rows =
        std::ssize(own.teams) * std::ssize(own.teams[0]) > kMostCoresForOwnTilize &&
        own.teams.front()[0].images == own.teams.back()[0].images;
    ImageChain chain(op);
    if (!suits_rows || !fits(op, input, is_out_tiled, kUsableShare)) chain.to_padded_tiles();
    const bool untilizes = !is_out_tiled && !fits(op, chain.tensor, false, kUsableShare);
    if (chain.calls.empty() && !untilizes) return {};
    const auto changed = std::make_shared<GroupNorm>(*this);
    changed->output_layout = is_out_tiled || untilizes ? "tile" : "row_major";
    Op norm = op.pinned();
    norm.attributes = changed;
    norm.inputs[0] = {chain.tensor};
    chain.run(std::move(norm));
    if (untilizes) chain.to_layout(false);
    return chain.calls;
  }

  // The grid and the masks were made for the old cores, so ttnn's own take their place.
  void change(const Change& change, const DeviceOp& before, Op& after) override {
    Attributes::change(change, before, after);
    const TensorSpec& input = after.inputs[0];
    if (!change.core_grid && input.memory.sharding == before.inputs[0].memory.sharding &&
        !input.lacks_shards())
      return;
    core_grid.reset();
    num_out_blocks.reset();
    synthesize_negative_mask.reset();
    inplace = inplace && input.is_sharded();
    if (!inplace && (input.is_sharded() || after.outputs[0].input))
      after.outputs[0] = {.memory = input.memory};
    std::erase_if(after.inputs, [&](const kernels::Input& one) {
      return one.name == "input_mask" || (one.name == "negative_mask" && !input.is_sharded());
    });
  }

  void lower(KernelSet& kernels) const override {
    if (kernels.inputs[0].is_sharded() != kernels.output().is_sharded())
      kernels.refuse("unless its input and its output are both sharded, or both interleaved");
    lower_group_norm(kernels, plan(kernels.op));
  }

 private:
  GroupNormPlan plan(const Launch& op) const {
    const TensorSpec& input = op.inputs[0];
    if (!input.is_sharded()) {
      return GroupNormPlan::for_interleaved(input, num_groups, core_grid.value_or(op.grid),
                                            num_out_blocks.value_or(1));
    }
    GroupNormPlan made = GroupNormPlan::for_shards(input, num_groups);
    made.has_negative_mask =
        op.input("negative_mask") != nullptr || synthesize_negative_mask == true;
    return made;
  }

  bool fits(const Launch& op, const TensorSpec& input, bool is_out_tiled, double share) const {
    const std::int64_t shards = input.is_sharded() ? op.l1_tensor_bytes() : 0;
    return as_real(plan(op).buffer_bytes(input, is_out_tiled) + shards) <=
           share * op.device.constants.l1_op_bytes;
  }

  void check_further_inputs(const DeviceOp& op) const {
    const std::int64_t mask_width = plan(op).group_tiles() * kTileSide;
    for (const kernels::Input& one : std::span(op.inputs).subspan(1)) {
      if (one.name.ends_with("mask")) {
        require(one.is_tiled && one.side(2) % num_groups == 0 &&
                    (one.name != "input_mask" || one.width() == mask_width),
                "a mask must be tiled, with a row of tiles for each group that is as wide as the "
                "widest group's span");
      } else {
        require(!one.is_tiled && one.side(0) == kTileSide,
                "the weight and the bias must be row-major, in rows of 32");
      }
    }
    require(op.input("negative_mask") == nullptr ||
                (op.inputs[0].is_sharded() && !op.inputs[0].is_tiled && !op.output().is_tiled),
            "a negative_mask needs a sharded row-major input and output");
  }
};

template std::shared_ptr<const Attributes> defaults_of<GroupNorm>();

}  // namespace npe::detail::ops
