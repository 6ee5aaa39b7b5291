// From tiles to rows. The writer leaves out the padding.

#include "ops/definition.hpp"
#include "ops/layout/strips.hpp"

namespace npe::detail::ops {

struct Untilize : Definition<Untilize> {
  std::optional<bool> use_multicore;
  NPE_FIELDS(use_multicore)

  static Signature describe() {
    return {.functions = {"untilize", "untilize_with_unpadding"},
            .op_codes = {{"untilize", "untilize"},
                         {"untilizecodegen", "untilize"},
                         {"untilizewithunpadding", "untilize_with_unpadding"}},
            .report_keys =
                "use_multicore enough_space_height enough_space_width use_pack_untilize pf_type "
                "output_tensor_end"};
  }

  void from_report(ReportedCall& call) override {
    use_multicore = call.attributes["use_multicore"].flag();
    const auto has = [](const std::vector<std::string>& names, std::string_view start) {
      return std::ranges::any_of(names, [&](const auto& name) { return name.starts_with(start); });
    };
    const bool unpads = call.op.function != "untilize";
    if (unpads) call.op.outputs[0].shape = call.output.shape;
    call.add_older_kernel(!unpads && has(call.data_kernels, "reader_unary"),
                          OlderKernel::untilize_by_rows);
    call.add_older_kernel(
        call.attributes["use_pack_untilize"] && has(call.compute_kernels, "untilize"),
        OlderKernel::slow_untilize);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override { return {in_layout(op, false)}; }

  void lower(KernelSet& kernels) const override {
    const Launch& op = kernels.op;
    const PlacedTensor& input = kernels.inputs[0];
    const Strips strips(kernels, input, kernels.output(), use_multicore.value_or(true));
    Pipeline pipeline = strips.pipeline(
        op.uses(OlderKernel::slow_untilize)
            ? kernels.cost("untilize.slow_tile")
            : std::max(kernels.cost.unpack(input.type), kernels.cost.pack(kernels.output().type)),
        kernels.cost("untilize.strip"));
    const bool unpads = op.function != "untilize";
    if (!input.is_in_shards_of_l1()) {
      pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t strip) {
        strips.for_each_tile(strip, [&](std::int64_t page) {
          reader.read(input, page);
          if (!unpads && !op.uses(OlderKernel::untilize_by_rows)) return;
          reader->read_barrier();
          reader.spend(kernels.cost("queue"));
        });
        reader->read_barrier();
      };
    }
    if (!kernels.output().is_in_shards_of_l1()) {
      pipeline.write = [&](DataKernel& kernel, const Share& /*share*/, std::int64_t strip) {
        strips.move_rows(kernel, false, strip, unpads && !input.is_in_shards_of_l1());
        kernel->write_barrier();
      };
    }
    kernels.add_pipeline(strips.shares, pipeline);
  }
};

template std::shared_ptr<const Attributes> defaults_of<Untilize>();

}  // namespace npe::detail::ops
