// The output's tiles are dealt to the cores in turn. Each is the sum of one tile of each batch.

#include "ops/layout/chain.hpp"
#include "ops/reduce/fold.hpp"
#include "ops/reduce/reduce.hpp"

namespace npe::detail::ops {

Signature FastReduceNc::describe() {
  return {.functions = {"fast_reduce_nc"},
          .op_codes = {{"fastreducenc", "fast_reduce_nc"}},
          .positional = {"dims"},
          .report_keys = "dim",
          .family = "reduce"};
}

// Its `dim` counts from a rank that a report does not show, so the shapes must tell.
void FastReduceNc::from_report(ReportedCall& call) {
  const Shape& shape = call.op.inputs[0].shape;
  const auto batches = std::span(shape).first(shape.size() - 2);
  auto dim = std::ranges::mismatch(batches, call.output.shape).in1;
  if (dim == batches.end()) dim = std::ranges::find(batches, 1);
  require(dim != batches.end(), kHiddenDimensions);
  dims = {dim - batches.begin()};
}

// The padding of its tiles becomes part of its shape.
std::vector<TensorSpec> FastReduceNc::infer(const DeviceOp& op) {
  Shape shape = padded_shape(op.inputs[0]);
  require(op.inputs[0].is_tiled, "fast_reduce_nc needs tiles");
  require(!dims.empty(), "dims: must name a dimension");
  for (const std::size_t dim : descending_dims(op, dims)) {
    require(dim + 2 < shape.size(), "dims: must lie before the last two");
    shape[dim] = 1;
  }
  return {op.like_first(shape)};
}

void FastReduceNc::check(const DeviceOp& op) const {
  const DataType type = op.inputs[0].type;
  require(type <= DataType::float32 && type != DataType::bfloat4_b,
          "fast_reduce_nc takes bfloat16, bfloat8_b or float32");
}

std::vector<Op> FastReduceNc::parts(const DeviceOp& op) const {
  if (dims.size() == 1) return {};
  Chain chain(op);
  for (const std::size_t dim : descending_dims(op, dims)) {
    FastReduceNc step;
    step.dims = {static_cast<std::int64_t>(dim)};
    chain.add_computing("fast_reduce_nc", step.copy(),
                        {op.output().type, with_open_shards(op.output().memory)});
  }
  return chain.calls;
}

void FastReduceNc::lower(KernelSet& kernels) const {
  constexpr std::int64_t kLargestBatch = 8;
  const PlacedTensor& input = kernels.inputs[0];
  const PlacedTensor& output = kernels.output();
  const std::int64_t rank = std::ssize(input.shape);
  const Axis axis(input, (dims[0] + rank) % rank);
  Shares shares = kernels::split_evenly(axis.units, kernels.op.grid, CoreOrder::by_rows);
  for (std::int64_t i = 0; i < std::ssize(shares); ++i)
    shares[i] = {shares[i].core, i, shares[i].count, 1, std::ssize(shares)};
  Fold{.steps = axis.length,
       .read = axis_reader(input, axis),
       .write = unit_writer(output),
       .accumulation = Pass{"add", Math::add, 1, input.type, output.type, DataType::bfloat16},
       .in_bytes = input.page_bytes(),
       .out_bytes = output.page_bytes(),
       .constant_bytes = tile_bytes(DataType::bfloat16),
       .batch = divisors_of(axis.length, kLargestBatch).front()}
      .lower(kernels, shares);
}

template std::shared_ptr<const Attributes> defaults_of<FastReduceNc>();

}  // namespace npe::detail::ops
