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
    op.functions.insert(op.functions.begin(), function);
  }

  void change(const Change& change, const DeviceOp& before, Op& after) override {
    Attributes::change(change, before, after);
    if (change.dtype) on_vector_engine.reset();
  }

  void lower(KernelSet& kernels) const override {
    Pass pass = tile_pass(kernels);
    if (on_vector_engine == false && kernels.op.function.starts_with("mul"))
      pass.math = Math::multiply;
    ByPage kernel{.passes = {pass}, .can_broadcast = true};
    // A row that is broadcast is first spread over its tile.
    for (const TensorSpec& input : kernels.op.inputs) {
      if (input.is_tiled && input.side(1) < kernels.output().side(1) && input.side(0) > 1 &&
          !kernels.op.uses(OlderKernel::filled_broadcast))
        kernel.passes.push_back({"broadcast", Math::copy, 1, input.type, input.type});
    }
    kernel.lower(kernels);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Binary>();

}  // namespace npe::detail::ops
