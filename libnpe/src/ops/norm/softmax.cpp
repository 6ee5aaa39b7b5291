// Softmax over the last dimension, with a mask that is read with each row.

#include "ops/definition.hpp"
#include "ops/norm/row_sweeps.hpp"

namespace npe::detail::ops {

struct Softmax : Definition<Softmax> {
  std::int64_t dim = -1;
  bool sharded_program = false;  ///< Only that program config selects the kernel for shards.
  NPE_FIELDS(dim, sharded_program)

  static Signature describe() {
    return {.functions = {"softmax"},
            .op_codes = {{"softmax", "softmax"}},
            .inputs = {{"input_tensor"}, {"mask", Parameter::optional}},
            .positional = {"dim"},
            .report_keys =
                "dim softmax_type numeric_stable scale inplace compute_with_storage_grid_size "
                "subblock_w block_h block_w",
            .family = "norm"};
  }

  void from_report(ReportedCall& call) override {
    if (std::ranges::any_of(std::array{"softmax_h", "softmax_c", "GeneralH", "GeneralC"},
                            [&](const char* part) { return call.runs(part); }))
      dim = -2;
    keep_reported_precision(call);
    sharded_program = call.op.inputs[0].is_in_shards_of_l1() &&
                      call.attributes["program_config"].word != "SoftmaxDefaultProgramConfig";
  }

  void choose(DeviceOp& op) override {
    const Settings& settings = op.call.settings;
    op.fp32_dest_acc = settings.fp32_dest_acc.value_or(true);
    op.packer_l1_acc = settings.packer_l1_acc.value_or(false);
    op.fidelity = settings.fidelity.value_or(highest_fidelity_with_fp32(op));
    op.approximates = settings.approximate.value_or(op.inputs[0].type != DataType::float32);
  }

  void check(const DeviceOp& op) const override {
    const TensorSpec& input = op.inputs.front();
    check_row_type(op);
    if (op.inputs.back().width() != input.width())
      refuse_shapes(input, op.inputs.back(), "of the input and its mask differ in width");
    for (const TensorSpec* one : {&input, static_cast<const TensorSpec*>(&op.output())}) {
      require(!one->is_sharded() || one->side(0) == one->width() || one->shard_columns() == 1,
              "softmax needs rows of whole tiles, if they are cut into shards");
    }
  }

  // Other shards would need another program config.
  void change(const Change& change, const DeviceOp& before, Op& after) override {
    Attributes::change(change, before, after);
    if (change.memory || !change.memories.empty() || change.core_grid) sharded_program = false;
  }

  void lower(KernelSet& kernels) const override {
    if (dim != -1 && dim + 1 != std::ssize(kernels.inputs[0].shape))
      kernels.refuse("for a dimension other than the last");
    if (sharded_program) kernels.unmeasured_part = "softmax within shards";
    sweeps_of(kernels).lower(kernels);
  }

 private:
  // It finds each row's largest value, sums the exponentials, and divides. A row that L1 cannot
  // hold twice is read for each of those, and its exponentials are worked out again for the last.
  RowSweeps sweeps_of(KernelSet& kernels) const {
    constexpr std::int64_t kStretchTiles = 80;  // The buffers of the kernel for such rows.
    const Launch& op = kernels.op;
    const TensorSpec& input = op.inputs[0];
    const DataType kept = op.kept_type();
    const bool holds = as_real(input.page_columns() * (input.page_bytes() + tile_bytes(kept))) <
                       0.9 * op.device.constants.l1_op_bytes;
    Sweep arrival{{kernels.inputs.data()}, {}, {}};
    if (const PlacedTensor* mask = kernels.input("mask")) {
      arrival.read.push_back(mask);
      arrival.passes = {{"scale", Math::multiply, 1, input.type, kept, kept},
                        {"mask", Math::add, 1, kept, kept, mask->type}};
    }
    // A tile that the reader fills hides the padding.
    const bool is_padded = input.side(0) < input.width();
    if (is_padded && op.inputs.size() == 1)
      arrival.passes = {{"copy", Math::copy, 1, input.type, kept}};
    Pass exponential{"exponential", Math::add, 1, input.type, kept, kept};
    exponential.vector_cycles = kernels.cost.vector("exp", op.approximates);
    const Pass sum{"sum", Math::reduce_rows, 1, kept, kept};
    Pass reciprocal{"reciprocal", Math::copy, 1, kept, kept};
    reciprocal.vector_cycles = kernels.cost.vector("reciprocal");
    Pass divide{"divide", Math::multiply, 1, kept, op.output().type, kept};
    exponential.with_column = divide.with_column = true;
    const auto reading = [&](std::initializer_list<Pass> passes, std::vector<Pass> after = {}) {
      Sweep sweep{arrival.read, arrival.passes, std::move(after)};
      sweep.passes.insert(sweep.passes.end(), passes);
      return sweep;
    };
    RowSweeps plan{{reading({{"largest", Math::reduce_rows, 1, input.type, kept}})},
                   {},
                   2,
                   holds ? input.page_columns() : kStretchTiles,
                   sharded_program && input.is_in_shards_of_l1()};
    plan.has_even_blocks = true;
    plan.filled_tiles = is_padded ? 1 : 0;
    if (holds) {
      plan.sweeps.insert(plan.sweeps.end(),
                         {{{}, {exponential}, {}}, {{}, {sum}, {reciprocal}}, {{}, {divide}, {}}});
    } else {
      plan.stretch_tiles = kStretchTiles;
      plan.sweeps.insert(plan.sweeps.end(), {reading({exponential, sum}, {reciprocal}),
                                             reading({exponential, divide})});
    }
    return plan;
  }
};

template std::shared_ptr<const Attributes> defaults_of<Softmax>();

}  // namespace npe::detail::ops
