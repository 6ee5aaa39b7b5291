#include "ops/norm/row_passes.hpp"

#include <span>

#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

class RowKernels {
 public:
  RowKernels(KernelSet& kernels, const RowPasses& passes)
      : kernels_(kernels),
        passes_(passes),
        op_(kernels.op),
        input_(kernels.inputs[0]),
        is_local_(passes.works_in_shards && input_.is_in_shards_of_l1()),
        writes_(!is_local_ || !kernels.output().is_in_shards_of_l1()),
        width_(is_local_ ? input_.shard_page_columns() : input_.page_columns()),
        block_(std::min(width_, op_.register_tiles())) {
    // A residual or a mask comes with each row. Weights are one row, and are read once.
    for (const PlacedTensor& other : std::span(kernels.inputs).subspan(1)) {
      const bool is_weight = passes.has_weights && other.shape != input_.shape;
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
    kernels_.add_circular_buffer("in", std::max<std::int64_t>(2, std::min(blocks, room)),
                                 is_local_ ? 0 : bytes);
    kernels_.add_circular_buffer("out", 2, is_local_ ? 0 : bytes);
    kernels_.add_circular_buffer("weights", 1, 0);
    Shares shares = is_local_
                        ? kernels::split_by_shards(input_)
                        : kernels::split_evenly(input_.page_rows(), op_.grid, CoreOrder::by_rows);
    for (Share& share : shares) {
      share.count /= is_local_ ? share.width : 1;
      share.first *= is_local_ ? 1 : width_;
    }
    const program::Loop rows = kernels_.loop(kernels::largest_count(shares));
    for (Share& share : shares) {
      share.count = rows.rounds(share.count);
      read(share);
      compute(share);
      if (writes_) write(share);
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
    DataKernel reader = kernels_.reader(share.core, true);
    reader.spend(kernels_.cost("norm.constants"));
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

  void read_tiles(DataKernel& reader, const PlacedTensor& tensor, std::int64_t first,
                  std::int64_t count) const {
    if (is_local_ && tensor.is_in_shards_of_l1()) return;
    for (std::int64_t page = first; page < first + count; ++page)
      reader.read(tensor, page % tensor.pages());
    reader->read_barrier();
  }

  void compute(const Share& share) {
    kernels::OpCosts& cost = kernels_.cost;
    const DataType kept = op_.fp32_dest_acc ? DataType::float32 : DataType::bfloat16;
    const double pass = cost.cycles_of({"row", Math::add, 1, kept, kept});
    const double block_cycles = cost("norm.block");
    const auto middle = static_cast<double>(op_.inputs.size() + passes_.further_passes);
    const double row_cycles =
        passes_.row_cycles +
        (middle * static_cast<double>(divide_up(width_, block_)) * block_cycles) +
        (static_cast<double>(width_) *
         ((middle * pass) + cost.vector_work() + passes_.tile_cycles));

    ComputeKernel compute = kernels_.compute(share.core);
    for (std::int64_t row = 0; row < share.count; ++row) {
      for_each_block(share, row, [&](std::int64_t /*first*/, std::int64_t count) {
        compute->wait_front("in");
        compute.spend((static_cast<double>(count) * pass) + block_cycles);
        compute->pop("in");
      });
      compute.spend(row_cycles);
      if (row == 0) compute->wait_front("weights").pop("weights");
      for_each_block(share, row, [&](std::int64_t /*first*/, std::int64_t count) {
        if (writes_) compute->reserve("out");
        compute.spend((static_cast<double>(count) * pass) + block_cycles);
        if (writes_) compute->push("out");
      });
    }
  }

  void write(const Share& share) {
    DataKernel kernel = kernels_.writer(share.core, true);
    for (std::int64_t row = 0; row < share.count; ++row) {
      for_each_block(share, row, [&](std::int64_t first, std::int64_t count) {
        kernel->wait_front("out");
        for (std::int64_t page = first; page < first + count; ++page)
          kernel.write(kernels_.output(), page);
        kernel->write_barrier();
        kernel.pop("out");
      });
    }
  }

  KernelSet& kernels_;
  const RowPasses& passes_;
  const Launch& op_;
  const PlacedTensor& input_;
  bool is_local_;
  bool writes_;
  std::int64_t width_;  // Of a core's rows, in tiles.
  std::int64_t block_;
  std::vector<const PlacedTensor*> per_row_;
  std::vector<const PlacedTensor*> weights_;
};

}  // namespace

void keep_reported_precision(ReportedCall& call) {
  Settings& settings = call.op.settings;
  settings.fp32_dest_acc = settings.fp32_dest_acc.value_or(call.output.type == DataType::float32);
  settings.approximate =
      call.attributes["compute_kernel_config"]["math_approx_mode"].flag() == true;
}

void check_row_type(const Launch& op) {
  const DataType type = op.inputs[0].type;
  require(type <= DataType::float32 && type != DataType::bfloat4_b,
          fmt::format("{} takes only bfloat16, bfloat8_b and float32", op.function));
}

void RowPasses::lower(KernelSet& kernels) const {
  const TensorSpec& input = kernels.inputs[0];
  if (!input.is_tiled) kernels.refuse("for a row-major input");
  if (works_in_shards && input.is_in_shards_of_l1()) {
    kernels.unmeasured_part =
        input.shard_columns() > 1
            ? "sharded norms, and leaves out the sums that their cores exchange"
            : "sharded norms";
  }
  RowKernels(kernels, *this).write();
}

}  // namespace npe::detail::ops
