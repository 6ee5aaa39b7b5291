// Running sums and products. The device op goes along the first of four dimensions, a whole tile at
// a time, so other dimensions are transposed there and back. Only sums of bfloat16 can also run
// within the tiles.

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/reduce/fold.hpp"

namespace npe::detail::ops {

struct Accumulation : Definition<Accumulation> {
  static constexpr std::size_t kRank = 4;

  std::int64_t dim = 0;
  bool reverse_order = false;
  std::size_t axis = 0;  ///< `dim`, counted from the first.
  NPE_FIELDS(dim, reverse_order)

  static Signature describe() {
    return {.functions = {"cumsum", "cumprod"},
            .op_codes = {{"accumulation", "cumsum"}},
            .positional = {"dim"},
            .report_keys = "dim flip op",
            .family = "reduce"};
  }

  void from_report(ReportedCall& call) override {
    if (call.attributes["op"].name() == "cumprod") call.op.function = "cumprod";
    dim = call.attributes["dim"].integer().value_or(0);
    reverse_order = call.attributes["flip"].flag() == true;
    const std::int64_t from_last = std::ssize(call.op.inputs[0].shape) - dim;
    require(from_last > 0 && from_last != 3, kHiddenDimensions);
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    axis = op.dimension(dim);
    require(op.inputs[0].is_tiled, "cumsum and cumprod need tiles");
    return {op.inputs[0]};
  }

  void check(const DeviceOp& op) const override {
    require(!op.inputs[0].is_sharded() && !op.output().is_sharded(),
            "cumsum and cumprod take no sharded tensors");
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    const TensorSpec& output = op.output();
    const std::size_t from_last = output.shape.size() - axis;
    const bool stays = from_last >= kRank || (from_last <= 2 && op.function == "cumsum" &&
                                              output.type == DataType::bfloat16 && !reverse_order &&
                                              op.target.data().release >= kernels::kNewestRelease);
    if (stays && output.type == op.inputs[0].type) return {};
    Chain chain(op);
    chain.typecast(output.type);
    Shape& shape = chain.tensor.shape;
    shape.insert(shape.begin(), kRank - std::min(kRank, shape.size()), 1);
    const std::size_t own = shape.size() - from_last;
    Accumulation step = *this;
    step.dim = stays ? static_cast<std::int64_t>(own) : 0;
    if (!stays) chain.transpose(0, own);
    chain.add(op.function, step.copy(), {{}, output.memory});
    if (!stays) chain.transpose(0, own);
    return chain.calls;
  }

  void lower(KernelSet& kernels) const override {
    const PlacedTensor& input = kernels.inputs[0];
    const PlacedTensor& output = kernels.output();
    const Axis line(input, axis);
    const auto page_of = [&](std::int64_t unit, std::int64_t step) {
      return line.page(unit, reverse_order ? line.length - 1 - step : step);
    };
    Fold fold{
        .steps = line.length,
        .read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t unit,
                    std::int64_t step) { reader.read(input, page_of(unit, step)); },
        .write =
            [&](DataKernel& writer, const Share& /*share*/, std::int64_t unit, std::int64_t step) {
              writer.write(output, page_of(unit, step));
              writer->write_barrier();
            },
        .step_passes = {step_pass(kernels)},
        .in_bytes = input.page_bytes(),
        .out_bytes = output.page_bytes(),
        .depth = 4,
        .writes_each_step = true};
    kernels.buffer_bytes += tile_bytes(DataType::float32);
    fold.lower(kernels, kernels::split_evenly(line.units, kernels.op.grid, CoreOrder::by_columns));
  }

 private:
  // Between tiles, the total so far is packed and unpacked again. Within them it stays in the
  // vector engine, which runs down the columns, so rows are transposed before and after.
  Pass step_pass(KernelSet& kernels) const {
    const TensorSpec& input = kernels.inputs[0];
    const std::size_t from_last = input.shape.size() - axis;
    Pass pass{"accumulate", Math::copy, 1, input.type, kernels.output().type};
    pass.vector_cycles = kernels.cost.vector(kernels.op.function == "cumsum" ? "add" : "multiply");
    if (from_last > 2) {
      pass.with = DataType::float32;
      return pass;
    }
    kernels.unmeasured_part = "running sums within tiles";
    if (from_last == 1)
      pass.vector_cycles += kernels.cost("math.reduce_rows") + kernels.cost("pass");
    return pass;
  }
};

template std::shared_ptr<const Attributes> defaults_of<Accumulation>();

}  // namespace npe::detail::ops
