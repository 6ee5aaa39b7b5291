// Softmax over the last dimension, with a mask that is read with each row.

#include "ops/definition.hpp"
#include "ops/norm/row_passes.hpp"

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
    require(!input.is_sharded() || input.side(0) == input.width() || input.shard_columns() == 1,
            "softmax needs rows of whole tiles, if they are cut into shards");
  }

  // Other shards would need another program config.
  void change(const Change& change, const DeviceOp& before, Op& after) override {
    Attributes::change(change, before, after);
    if (change.memory || change.core_grid) sharded_program = false;
  }

  void lower(KernelSet& kernels) const override {
    if (dim != -1 && dim + 1 != std::ssize(kernels.inputs[0].shape))
      kernels.refuse("for a dimension other than the last");
    RowPasses{2, kernels.cost("softmax.row"), kernels.cost.vector("exp", kernels.op.approximates),
              false, sharded_program}
        .lower(kernels);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Softmax>();

}  // namespace npe::detail::ops
