#include "ops/norm/row_sweeps.hpp"

#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

class RowKernels {
 public:
  RowKernels(KernelSet& kernels, const RowSweeps& plan)
      : kernels_(kernels),
        plan_(plan),
        input_(kernels.inputs[0]),
        writes_(!plan.is_within_shards || !kernels.output().is_in_shards_of_l1()),
        width_(plan.is_within_shards ? input_.shard_page_columns() : input_.page_columns()),
        block_(std::min(width_, kernels.op.register_tiles())) {
    while (plan.has_even_blocks && (width_ % block_ != 0 || block_ == 5 || block_ == 7)) --block_;
  }

  void write() {
    const std::int64_t bytes = plan_.is_within_shards ? 0 : block_ * input_.page_bytes();
    kernels_.add_circular_buffer(
        "in", std::max<std::int64_t>(2, divide_up(plan_.buffered_tiles, block_)), bytes);
    kernels_.add_circular_buffer("out", 2, bytes);
    kernels_.add_circular_buffer("weights", divide_up(width_, block_), 0);
    Shares shares =
        plan_.is_within_shards
            ? kernels::split_by_shards(input_)
            : kernels::split_evenly(input_.page_rows(), kernels_.op.grid, CoreOrder::by_rows);
    for (Share& share : shares) {
      share.count /= plan_.is_within_shards ? share.width : 1;
      share.first *= plan_.is_within_shards ? 1 : width_;
    }
    // All cores read their first rows at once, and take tens of rows to fall out of step.
    kernels_.loops.settles = plan_.is_within_shards;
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

  void read_tiles(DataKernel& reader, const PlacedTensor& tensor, std::int64_t first,
                  std::int64_t count) const {
    if (plan_.is_within_shards && tensor.is_in_shards_of_l1()) return;
    if (!tensor.is_tiled)
      return read_weight(kernels_, reader, tensor, first % input_.page_columns(), count);
    for (std::int64_t page = first; page < first + count; ++page)
      reader.read(tensor, page % tensor.pages());
    reader->read_barrier();
  }

  void read(const Share& share) const {
    DataKernel reader = kernels_.reader(share.core, true);
    reader.fill_zeros(plan_.constant_tiles * tile_bytes(DataType::bfloat16));
    reader.spend(
        kernels_.cost("norm.constants") +
        (as_real(plan_.filled_tiles * kTileSide * kTileSide) * kernels_.cost("fill.word")));
    for (std::int64_t row = 0; row < share.count; ++row) {
      for (const Sweep& sweep : plan_.sweeps) {
        if (sweep.read.empty()) continue;
        for_each_block(share, row, [&](std::int64_t first, std::int64_t count) {
          reader->reserve("in");
          for (const PlacedTensor* tensor : sweep.read) read_tiles(reader, *tensor, first, count);
          reader.push("in");
        });
      }
      if (row > 0 || plan_.weights.empty()) continue;
      for_each_block(share, 0, [&](std::int64_t first, std::int64_t count) {
        reader->reserve("weights");
        for (const PlacedTensor* tensor : plan_.weights) read_tiles(reader, *tensor, first, count);
        reader.push("weights");
      });
    }
  }

  // A reduction takes a block's tiles into one.
  static void run_on_block(ComputeKernel& kernel, std::span<const Pass> passes,
                           std::int64_t count) {
    for (Pass pass : passes) {
      const bool reduces = pass.math == Math::reduce_rows;
      pass.tiles = pass.block = reduces ? 1 : count;
      pass.depth = reduces ? count : 1;
      kernel.run(pass);
    }
  }

  // Some of the sweep's passes. Its first takes the block, and its last hands that on.
  void compute_block(ComputeKernel& kernel, const Sweep& sweep, std::span<const Pass> passes,
                     std::int64_t row, std::int64_t count) const {
    const bool takes = !sweep.read.empty() && passes.data() == sweep.passes.data();
    const bool is_last = &sweep == &plan_.sweeps.back() &&
                         passes.data() + passes.size() == sweep.passes.data() + sweep.passes.size();
    if (takes) kernel->wait_front("in");
    if (is_last && row == 0 && !plan_.weights.empty()) kernel->wait_front("weights").pop("weights");
    if (is_last && writes_) kernel->reserve("out");
    run_on_block(kernel, passes, count);
    if (takes) kernel->pop("in");
    if (is_last && writes_) kernel->push("out");
  }

  void compute_sweep(ComputeKernel& kernel, const Sweep& sweep, std::int64_t row) const {
    const std::int64_t stretch = plan_.stretch_tiles / block_ * block_;
    const auto run = [&](std::span<const Pass> passes, std::int64_t first, std::int64_t end) {
      for (std::int64_t column = first; column < end; column += block_)
        compute_block(kernel, sweep, passes, row, std::min(block_, end - column));
    };
    if (stretch == 0) run(sweep.passes, 0, width_);
    for (std::int64_t first = 0; stretch > 0 && first < width_; first += stretch) {
      for (const Pass& pass : sweep.passes)
        run({&pass, 1}, first, std::min(width_, first + stretch));
    }
    kernel.run(sweep.after);
  }

  void compute(const Share& share) const {
    ComputeKernel kernel = kernels_.compute(share.core);
    for (std::int64_t row = 0; row < share.count; ++row) {
      for (const Sweep& sweep : plan_.sweeps) compute_sweep(kernel, sweep, row);
    }
  }

  void write(const Share& share) const {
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
  const RowSweeps& plan_;
  const PlacedTensor& input_;
  bool writes_;
  std::int64_t width_;  // Of a core's rows, in tiles.
  std::int64_t block_;
};

}  // namespace

void read_weight(KernelSet& kernels, DataKernel& kernel, const PlacedTensor& weight,
                 std::int64_t first, std::int64_t count) {
  const std::int64_t line_bytes = kTileSide / 2 * weight.element_bytes();
  for (std::int64_t page = first; page < first + count; ++page) {
    kernel.move(true, weight, page % weight.pages(), 0,
                weight.is_tiled ? weight.page_bytes() : 2 * line_bytes);
    if (weight.is_tiled) continue;
    kernel->read_barrier();
    kernel.read_own(1, line_bytes, kernels.cost("direct_call"));
  }
  kernel->read_barrier();
}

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

void RowSweeps::lower(KernelSet& kernels) const {
  if (!kernels.inputs[0].is_tiled) kernels.refuse("for a row-major input");
  RowKernels(kernels, *this).write();
}

}  // namespace npe::detail::ops
