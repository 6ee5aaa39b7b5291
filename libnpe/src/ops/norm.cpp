// Layer norm, RMS norm and softmax. The engine passes over each row of tiles several times: first
// as its blocks arrive, and last as they leave.

#include <span>

#include "ops/op_writer.hpp"

namespace npe::detail::ops {
namespace {

class NormWriter {
 public:
  explicit NormWriter(OpWriter& writer)
      : writer_(writer),
        op_(writer.op),
        input_(writer.inputs[0]),
        is_local_(input_.is_in_shards_of_l1()),
        width_(is_local_ ? input_.shard_page_columns() : input_.page_columns()),
        block_(std::min(width_, op_.register_tiles())) {
    // A residual or a mask comes with each row. Weights are one row, and are read once.
    for (const PlacedTensor& other : std::span(writer.inputs).subspan(1)) {
      const bool is_weight = op_.family == Family::norm && other.shape != input_.shape;
      (is_weight ? weights_ : per_row_).push_back(&other);
    }
    if (!is_local_) per_row_.push_back(&input_);
  }

  void write() {
    const std::int64_t bytes = block_ * input_.page_bytes();
    const std::int64_t blocks = divide_up(width_, block_);
    // ttnn has kernels that hold less of a row that is too long. They make the same passes.
    const std::int64_t room =
        static_cast<std::int64_t>(op_.device.constants.l1_op_bytes) / 4 / bytes;
    writer_.add_queue("in", std::max<std::int64_t>(2, std::min(blocks, room)),
                      is_local_ ? 0 : bytes);
    writer_.add_queue("out", 2, is_local_ ? 0 : bytes);
    writer_.add_queue("weights", 1, 0);
    Shares shares = is_local_ ? split_by_shards(input_)
                              : split_evenly(input_.page_rows(), op_.grid, CoreOrder::by_rows);
    for (Share& share : shares) {
      share.count /= is_local_ ? share.width : 1;
      share.first *= is_local_ ? 1 : width_;
    }
    const std::int64_t most = largest_count(shares);
    for (Share& share : shares) {
      share.count = writer_.outer_rounds(share.count, most);
      read(share);
      compute(share);
      if (!writer_.output.is_in_shards_of_l1()) write(share);
    }
  }

 private:
  // With the first page of each block, and its length.
  template <class Visit>
  void for_each_block(const Share& share, std::int64_t row, const Visit& visit) const {
    for (std::int64_t column = 0; column < width_; column += block_)
      visit(share.first + (row * input_.page_columns()) + column,
            std::min(block_, width_ - column));
  }

  void read(const Share& share) {
    Mover reader = writer_.reader(share.core, true);
    reader.spend(writer_.cost("norm.constants"));
    for (std::int64_t row = 0; row < share.count; ++row) {
      for_each_block(share, row, [&](std::int64_t first, std::int64_t count) {
        reader->reserve("in");
        for (const PlacedTensor* tensor : per_row_) read_tiles(reader, *tensor, first, count);
        reader.push("in");
      });
      if (row > 0) continue;
      reader->reserve("weights");
      for_each_block(share, 0, [&](std::int64_t first, std::int64_t count) {
        for (const PlacedTensor* tensor : weights_) read_tiles(reader, *tensor, first, count);
      });
      reader.push("weights");
    }
  }

  static void read_tiles(Mover& reader, const PlacedTensor& tensor, std::int64_t first,
                         std::int64_t count) {
    if (tensor.is_in_shards_of_l1()) return;
    for (std::int64_t page = first; page < first + count; ++page)
      reader.read(tensor, page % tensor.pages());
    reader->read_barrier();
  }

  void compute(const Share& share) {
    OpCosts& cost = writer_.cost;
    const bool is_softmax = op_.family == Family::softmax;
    const DataType kept = op_.fp32_dest_acc ? DataType::float32 : DataType::bfloat16;
    const double pass = cost.pass(kept, kept);
    const double block_cycles = cost("norm.block");
    // Between the first and the last: subtracting, squaring and summing, and one for each operand.
    const auto middle =
        static_cast<double>(op_.inputs.size() + (op_.function == "rms_norm" ? 0 : 2));
    const double row_cycles =
        cost(is_softmax ? "softmax.row" : "norm.row") +
        (middle * static_cast<double>(divide_up(width_, block_)) * block_cycles) +
        (static_cast<double>(width_) *
         ((middle * pass) + cost.vector_work() +
          (is_softmax ? cost.vector(VectorWork::transcendental) : 0)));
    const bool writes = !writer_.output.is_in_shards_of_l1();

    program::PacedKernel engine = writer_.engine(share.core);
    for (std::int64_t row = 0; row < share.count; ++row) {
      for_each_block(share, row, [&](std::int64_t /*first*/, std::int64_t count) {
        engine->wait_front("in");
        engine.spend((static_cast<double>(count) * pass) + block_cycles);
        engine->pop("in");
      });
      engine.spend(row_cycles);
      if (row == 0) engine->wait_front("weights").pop("weights");
      for_each_block(share, row, [&](std::int64_t /*first*/, std::int64_t count) {
        if (writes) engine->reserve("out");
        engine.spend((static_cast<double>(count) * pass) + block_cycles);
        if (writes) engine->push("out");
      });
    }
  }

  void write(const Share& share) {
    Mover kernel = writer_.writer(share.core, true);
    for (std::int64_t row = 0; row < share.count; ++row) {
      for_each_block(share, row, [&](std::int64_t first, std::int64_t count) {
        kernel->wait_front("out");
        for (std::int64_t page = first; page < first + count; ++page)
          kernel.write(writer_.output, page);
        kernel->write_barrier();
        kernel.pop("out");
      });
    }
  }

  OpWriter& writer_;
  const Op& op_;
  const PlacedTensor& input_;
  bool is_local_;
  std::int64_t width_;  // Of a core's rows, in tiles.
  std::int64_t block_;
  std::vector<const PlacedTensor*> per_row_;
  std::vector<const PlacedTensor*> weights_;
};

}  // namespace

void write_norm(OpWriter& writer) {
  const Tensor& input = writer.inputs[0];
  if (!input.is_tiled) writer.refuse("for a row-major input");
  if (writer.op.dim + 1 != input.shape.size()) writer.refuse("for a dimension other than the last");
  if (input.is_in_shards_of_l1()) {
    writer.unmeasured_part =
        input.shard_columns() > 1
            ? "sharded norms, and leaves out the sums that their cores exchange"
            : "sharded norms";
  }
  NormWriter(writer).write();
}

}  // namespace npe::detail::ops
