// A function of two tensors, with broadcast, or of one and a scalar.

#include "ops/definition.hpp"
#include "ops/eltwise/by_page.hpp"

namespace npe::detail::ops {

struct Binary : Definition<Binary> {
  std::optional<bool> on_vector_engine;  ///< Of a function that the matrix engine has too.
  NPE_FIELDS(on_vector_engine)

  static Signature describe() {
    return {.functions = kernels::element_function_names(2),
            .op_codes = {{"binary", "add"}, {"binaryng", "add"}},
            .inputs = {{"input_tensor_a"}, {"input_tensor_b", Parameter::optional}},
            .report_keys =
                "binary_op_type scalar is_sfpu is_where_op subtile_broadcast_type activations "
                "lhs_activations "
                "rhs_activations post_activations input_tensor_a_activation input_layout_a "
                "input_layout_b output_layout",
            .suits_shards = true,
            .takes_activations = true,
            .family = "eltwise"};
  }

  void from_report(ReportedCall& call) override {
    call.keep_inputs(
        call.attributes["scalar"] && call.op.inputs.size() == 2 && call.ends_with_output() ? 1 : 2);
    for (TensorSpec& input : call.op.inputs) {
      // Older reports give a broadcast side only as padded.
      for (const std::size_t dim : {2, 3}) {
        if (input.shape[dim] == kTileSide && call.output.shape[dim] > kTileSide)
          input.shape[dim] = 1;
      }
    }
    call.op.function = call.attributes["binary_op_type"].name();
    if (call.op.function.starts_with("where")) call.op.function = "where";
    require(!call.op.function.empty(), "the row does not name its function");
    on_vector_engine = call.attributes["is_sfpu"].flag().value_or(false);
    call.add_older_kernel(std::ranges::count(call.compute_kernels, "eltwise_binary") > 0,
                          OlderKernel::filled_broadcast);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const TensorSpec& a = op.inputs.front();
    const TensorSpec& b = op.inputs.back();
    TensorSpec output = op.like_first(broadcast_shape(a, b));
    const bool may_follow = a.is_sharded() || !a.memory.is_l1;
    if (may_follow && b.is_in_shards_of_l1() && b.memory.core_count() > a.memory.core_count()) {
      TensorSpec leader = b;
      if (b.shape != output.shape) {
        tensor::drop_idle_cores(leader);
        leader.memory.shard_height = leader.memory.shard_width = 0;
      }
      output.memory = leader.memory;
    }
    return {output};
  }

  // The matrix engine would round wide types, and a product of bfloat16.
  static bool needs_vector_engine(const Launch& op) {
    const DataType type = op.inputs.front().type;
    if (type != op.inputs.back().type) return false;
    return type >= DataType::float32 ||
           (type == DataType::bfloat16 && op.function.starts_with("mul"));
  }

  void choose(DeviceOp& op) override {
    kernels::ElementFunction function = kernels::element_function(op.function);
    constexpr std::array kOfMatrixEngine{"add", "sub", "subtract", "mul", "multiply"};
    if (std::ranges::count(kOfMatrixEngine, op.function) > 0) {
      on_vector_engine = on_vector_engine.value_or(needs_vector_engine(op));
      if (on_vector_engine == false) function.cost = {};
    }
    // The matrix engine divides by multiplying with a reciprocal, and a scalar needs only one.
    if (on_vector_engine == false && op.function.starts_with("div")) {
      function.cost = op.inputs.size() > 1 ? kernels::element_function("reciprocal").cost : "";
      function.approximate_cost = {};
    }
    op.functions.insert(op.functions.begin(), function);
  }

  void change(const Change& change, const DeviceOp& before, Op& after) override {
    Attributes::change(change, before, after);
    if (change.dtype) on_vector_engine.reset();
  }

  // The writer stores a scalar in each word of a tile. A few functions take it as a unary op's
  // parameter instead.
  static double scalar_fill_cycles(KernelSet& kernels) {
    constexpr std::array kWithParameter{"pow", "fmod", "remainder", "maximum", "minimum", "where"};
    const Launch& op = kernels.op;
    if (op.inputs.size() > 1 || std::ranges::count(kWithParameter, op.function) > 0) return 0;
    const DataType type =
        op.inputs[0].element_bytes() == 4 ? DataType::float32 : DataType::bfloat16;
    return as_real(tile_bytes(type)) / 4 * kernels.cost("fill.word");
  }

  void lower(KernelSet& kernels) const override {
    const Launch& op = kernels.op;
    Pass pass = tile_pass(kernels);
    if (on_vector_engine == false) {
      // The matrix engine takes both operands at once.
      const bool multiplies = op.function.starts_with("mul") || op.function.starts_with("div");
      pass.math = multiplies ? Math::multiply : Math::add;
      if (std::exchange(pass.depth, 1) > 1) pass.with = op.inputs[1].type;
    }
    ByPage kernel{
        .passes = {pass}, .can_broadcast = true, .fill_cycles = scalar_fill_cycles(kernels)};
    if (!op.predates(kernels::kFlushingRelease))
      kernel.block_in_place = on_vector_engine == false ? op.register_tiles() : 2;
    // A row that is broadcast is first spread over its tile.
    for (const TensorSpec& input : op.inputs) {
      if (input.is_tiled && input.side(1) < kernels.output().side(1) && input.side(0) > 1 &&
          !op.uses(OlderKernel::filled_broadcast))
        kernel.passes.push_back({"broadcast", Math::copy, 1, input.type, input.type});
    }
    kernel.lower(kernels);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Binary>();

}  // namespace npe::detail::ops
