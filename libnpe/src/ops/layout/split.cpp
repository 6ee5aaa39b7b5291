// A tensor in several parts. Equal parts of a row of tiles take one device op, and others a slice
// each.

#include <numeric>

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/layout/moves.hpp"

namespace npe::detail::ops {

struct Split : Definition<Split> {
  static constexpr std::int64_t kMostParts = 1024;

  Shape split_size;  ///< Of each part, or of all.
  std::int64_t dim = 0;
  NPE_FIELDS(split_size, dim)

  static Signature describe() {
    return {.functions = {"split"},
            .op_codes = {{"split", "split"}},
            .positional = {"split_size", "dim"},
            .report_keys = "dim num_splits"};
  }

  void from_report(ReportedCall& call) override {
    split_size = {call.output.side(0)};
    dim = -1;
    call.keep_all_outputs();
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    const std::size_t axis = op.dimension(dim);
    Shape shape = op.inputs[0].shape;
    const std::int64_t length = shape[axis];
    require(!split_size.empty() && std::ranges::min(split_size) > 0, "split_size: must be above 0");
    if (const std::int64_t each = split_size[0]; split_size.size() == 1) {
      split_size.assign(std::min(divide_up(length, each), kMostParts + 1), each);
      split_size.back() = length - (each * (std::ssize(split_size) - 1));
    }
    require(std::ssize(split_size) <= kMostParts, "split_size: gives more than 1024 parts");
    require(std::reduce(split_size.begin(), split_size.end()) == length,
            "split_size: the parts must add up to the dimension's size");
    std::vector<TensorSpec> outputs;
    for (const std::int64_t size : split_size) {
      shape[axis] = size;
      TensorSpec& output = outputs.emplace_back(op.like_first(shape));
      output.memory = asked_output(op).memory.value_or(output.memory);
    }
    return outputs;
  }

  std::vector<Op> parts(const DeviceOp& op) const override {
    if (is_one_op(op)) return {};
    const std::size_t axis = op.dimension(dim);
    Chain chain(op);
    if (op.outputs.size() == 1) {
      chain.to_memory(op.output().memory);
      return chain.calls;
    }
    Shape start(chain.tensor.shape.size());
    Shape end = chain.tensor.shape;
    for (const TensorSpec& output : op.outputs) {
      end[axis] = start[axis] + output.shape[axis];
      chain.tensor = static_cast<const TensorSpec&>(op.inputs[0]);
      chain.slice(start, end, output.memory);
      start[axis] = end[axis];
    }
    return chain.calls;
  }

  // A column of cores takes some rows of one batch, and its cores an equal part of one output each.
  void lower(KernelSet& kernels) const override {
    if (split_size.size() == 1) return launch_nothing(kernels);
    if (!is_one_op(kernels.op)) kernels.refuse("as one device op for these shapes");
    const PlacedTensor& input = kernels.inputs[0];
    const Core grid = kernels.op.grid;
    const std::int64_t columns = input.page_columns();
    const std::int64_t part = kernels.output().page_columns();
    const std::int64_t batch_rows = input.page_rows() / input.batches();
    const std::int64_t height =
        batch_rows / divisors_of(batch_rows, grid.column / input.batches())[0];
    const std::int64_t width = part / divisors_of(part, grid.row / std::ssize(split_size))[0];
    Shares shares;
    for (int x = 0; x * height < input.page_rows(); ++x) {
      for (int y = 0; y * width < columns; ++y)
        shares.push_back(
            {{x, y}, (x * height * columns) + (y * width), height * width, width, columns});
    }
    const auto write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t page) {
      writer.write(kernels.outputs[page % columns / part], (page / columns * part) + (page % part));
      writer->write_barrier();
    };
    kernels.add_pipeline(shares, {page_reader(input), {}, write, input.page_bytes()});
  }

 private:
  bool is_one_op(const Launch& op) const {
    const TensorSpec& input = op.inputs[0];
    const std::int64_t count = std::ssize(split_size);
    return input.is_tiled && input.shape.size() > 1 && count > 1 && count <= op.grid.row &&
           input.side(0) == count * op.output().side(0) && op.output().side(0) % kTileSide == 0 &&
           std::ranges::count(split_size, split_size[0]) == count &&
           input.batches() <= op.grid.column && (count == 2 || input.batches() == input.side(2)) &&
           input.side(1) >= 2 * kTileSide;
  }
};

template std::shared_ptr<const Attributes> defaults_of<Split>();

}  // namespace npe::detail::ops
