// minimal_matmul. The first core of each row and column reads an operand, and each core hands the
// blocks on to the next. The smaller operand's kernel also writes the output, and puts that off
// until the next block is under way. Sums stay in L1, and a last pass copies them out.

#include "kernels/forwarding.hpp"
#include "kernels/repeated_passes.hpp"
#include "ops/matmul/plan.hpp"

namespace npe::detail::ops {
namespace {

// A block of a core's output, in tiles.
struct OutputBlock {
  std::int64_t top = 0;
  std::int64_t left = 0;
  Block size;
  bool follows_in_row =
      false;  // It starts with the first operand's block that the last one ended on.
};

class MinimalKernels {
 public:
  MinimalKernels(KernelSet& kernels, const MatmulConfig& config)
      : kernels_(kernels),
        config_(config),
        size_(kernels.op, true),
        all_steps_(divide_up(size_.k, config.in0_block_w)),
        all_rows_(divide_up(config.per_core.height, config.out_block.height)),
        steps_(all_steps_),
        rows_(all_rows_) {
    // A sample cuts the longer loop. With fewer steps, it has that share of each block's output.
    std::int64_t& cut = all_steps_ >= 2 * all_rows_ ? steps_ : rows_;
    cut = kernels.loop(cut).rounds(cut);
  }

  void write() {
    for (const char* name : {"in0", "in1"}) kernels_.add_circular_buffer(name, 2, 0);
    kernels_.add_circular_buffer("out", 2 * config_.out_block.height, 0);
    kernels_.add_circular_buffer("bias", 1, 0);
    kernels_.buffer_bytes = matmul_buffer_bytes(kernels_.op, config_);
    for (std::int64_t i = 0; i < area(config_.grid); ++i) {
      const Core core = core_in(config_.grid, i);
      const std::vector<OutputBlock> blocks = blocks_of(core);
      feed(core, blocks, 0);
      feed(core, blocks, 1);
      compute(core, blocks);
    }
  }

 private:
  double output_share() const { return as_real(steps_) / as_real(all_steps_); }
  // In a sample, it would stand for more than one step in each block.
  bool reuses(const OutputBlock& block, std::int64_t step, kernels::WholeCounts& reused) const {
    return block.follows_in_row && step == 0 && reused.take(output_share()) > 0;
  }

  // The last row of blocks may be lower, so every sample has it.
  std::vector<OutputBlock> blocks_of(Core core) const {
    const auto [column, row] = config_.transpose_mcast ? Core{core.row, core.column} : core;
    const auto [part, block] = std::pair(config_.per_core, config_.out_block);
    std::vector<OutputBlock> blocks;
    for (std::int64_t down = all_rows_ - rows_; down < all_rows_; ++down) {
      const std::int64_t top = down * block.height;
      for (std::int64_t left = 0; left < part.width; left += block.width) {
        blocks.push_back(
            {(row * part.height) + top,
             (column * part.width) + left,
             {std::min(block.height, part.height - top), std::min(block.width, part.width - left)},
             left > 0});
      }
    }
    return blocks;
  }

  // Tiles beyond the inner dimension are zeros, and those beyond the other sides are skipped.
  void read_block(DataKernel& kernel, std::size_t operand, const OutputBlock& block,
                  std::int64_t step) const {
    const PlacedTensor& tensor = kernels_.inputs[operand];
    const std::int64_t inner = step * config_.in0_block_w;
    const std::int64_t depth = std::min(config_.in0_block_w, size_.k - inner);
    const std::int64_t top = operand == 0 ? block.top : inner;
    const std::int64_t left = operand == 0 ? inner : block.left;
    const Block size = operand == 0 ? Block{std::min(block.size.height, size_.m - top), depth}
                                    : Block{depth, std::min(block.size.width, size_.n - left)};
    for (std::int64_t row = top; row < top + size.height; ++row) {
      for (std::int64_t i = left; i < left + size.width; ++i)
        kernel.read(tensor, (row * tensor.page_columns()) + i);
    }
    const std::int64_t side = std::max<std::int64_t>(0, operand == 0 ? size.height : size.width);
    kernel.fill_zeros((config_.in0_block_w - depth) * side * tensor.page_bytes());
  }

  void write_block(DataKernel& kernel, const OutputBlock& block,
                   kernels::WholeCounts& counts) const {
    const Block size{std::clamp<std::int64_t>(size_.m - block.top, 0, block.size.height),
                     std::clamp<std::int64_t>(size_.n - block.left, 0, block.size.width)};
    for (std::int64_t row = 0; row < config_.out_block.height; ++row) {
      kernel->wait_front("out");
      const std::int64_t tiles =
          row < size.height ? counts.take(output_share() * as_real(size.width)) : 0;
      for (std::int64_t i = 0; i < std::min(tiles, size.width); ++i)
        kernel.write(kernels_.output(), ((block.top + row) * size_.n) + block.left + i);
      kernel->pop("out");
    }
    kernel->flush();
  }

  void read_bias(DataKernel& kernel, const OutputBlock& block) const {
    kernel->reserve("bias");
    const auto tiles =
        static_cast<std::int64_t>(std::ceil(output_share() * as_real(block.size.width)));
    for (std::int64_t i = block.left; i < std::min(size_.n, block.left + tiles); ++i)
      kernel.read(kernels_.inputs[2], i);
    kernel->read_barrier();
    kernel.push("bias");
  }

  struct PlaceInLine {
    std::optional<Core> before;
    std::optional<Core> after;
  };

  PlaceInLine place_of(Core core, bool along_row) const {
    const int length = along_row ? config_.grid.column : config_.grid.row;
    const int place = along_row ? (length - core.column) % length : core.row;
    const auto neighbour = [&](int by) -> std::optional<Core> {
      if (place + by < 0 || place + by >= length) return std::nullopt;
      return along_row ? Core{(core.column + length - by) % length, core.row}
                       : Core{core.column, core.row + by};
    };
    return {neighbour(-1), neighbour(1)};
  }

  void pass_on(DataKernel& kernel, const PlaceInLine& line, std::size_t operand,
               const OutputBlock& block, std::int64_t step) const {
    const std::string buffer = operand == 0 ? "in0" : "in1";
    const std::int64_t bytes = config_.in0_block_w * kernels_.inputs[operand].page_bytes() *
                               (operand == 0 ? block.size.height : block.size.width);
    kernel->reserve(buffer);
    if (line.before) {
      kernels::receive_block(kernel, kernels_.cost, buffer, *line.before);
    } else {
      read_block(kernel, operand, block, step);
    }
    kernel.push(buffer);
    if (line.after) kernels::forward_block(kernel, kernels_.cost, buffer, *line.after, bytes);
  }

  void feed(Core core, const std::vector<OutputBlock>& blocks, std::size_t operand) const {
    // The smaller operand goes along the rows of cores, in NoC1's direction.
    const bool is_smaller = (operand == 0) != config_.transpose_mcast;
    DataKernel kernel =
        kernels_.data_kernel(core, is_smaller ? "NCRISC" : "BRISC",
                             is_smaller ? Noc::noc1 : Noc::noc0, kernels_.cost("matmul.launch"));
    const PlaceInLine line = place_of(core, is_smaller);
    const std::int64_t deferred_step = std::min(
        steps_ - 1, core.row * divide_up(all_steps_, config_.grid.row) * steps_ / all_steps_);
    const OutputBlock* unwritten = nullptr;
    kernels::WholeCounts written;
    kernels::WholeCounts reused;
    for (const OutputBlock& block : blocks) {
      for (std::int64_t step = 0; step < steps_; ++step) {
        if (unwritten && step == deferred_step)
          write_block(kernel, *std::exchange(unwritten, nullptr), written);
        if (operand != 0 || !reuses(block, step, reused))
          pass_on(kernel, line, operand, block, step);
      }
      if (!is_smaller && kernels_.inputs.size() > 2) read_bias(kernel, block);
      if (is_smaller && line.before && &block != &blocks.back()) {
        unwritten = &block;
      } else if (is_smaller) {
        write_block(kernel, block, written);
      }
    }
    kernel->write_barrier();
  }

  void compute(Core core, const std::vector<OutputBlock>& blocks) const {
    const Launch& op = kernels_.op;
    kernels::OpCosts& cost = kernels_.cost;
    const bool has_bias = op.inputs.size() > 2;
    ComputeKernel kernel = kernels_.compute(core);
    kernels::WholeCounts reused;
    for (const OutputBlock& block : blocks) {
      const Block subblock{std::min(config_.out_subblock.height, block.size.height),
                           std::min(config_.out_subblock.width, block.size.width)};
      Pass product{.name = "product",
                   .math = Math::product,
                   .tiles = round_up(block.size.height, subblock.height) *
                            round_up(block.size.width, subblock.width),
                   .from = op.inputs[0].type,
                   .to = op.kept_type(),
                   .with = op.inputs[1].type,
                   .block = subblock.tiles(),
                   .depth = config_.in0_block_w,
                   .block_height = subblock.height};
      const double first_cycles = cost.cycles_of(product);
      product.packer_vector_cycles = accumulating_cycles(op.kept_type(), cost);
      const double later_cycles = cost.cycles_of(product);
      for (std::int64_t step = 0; step < steps_; ++step) {
        const bool is_new = !reuses(block, step, reused);
        if (is_new && (step > 0 || &block != blocks.data())) kernel->pop("in0");
        if (is_new) kernel->wait_front("in0");
        kernel->wait_front("in1");
        kernel.spend(cost("matmul.block") + (step == 0 ? first_cycles : later_cycles));
        kernel->pop("in1");
      }
      // It copies the whole buffer, also where the block is smaller.
      Pass leaving{"leave", Math::copy, config_.out_block.width, op.kept_type(), op.output().type};
      if (has_bias) leaving.with = op.inputs[2].type;
      leaving.vector_cycles = cost.vector_work();
      if (has_bias) kernel->wait_front("bias");
      kernel.spend(output_share() * 2 * cost("pass"));
      const double row_cycles = output_share() * cost.cycles_of(leaving);
      for (std::int64_t row = 0; row < config_.out_block.height; ++row) {
        kernel->reserve("out");
        kernel.spend(row_cycles);
        kernel->push("out");
      }
      if (has_bias) kernel->pop("bias");
    }
  }

  KernelSet& kernels_;
  const MatmulConfig& config_;
  MatmulSize size_;
  std::int64_t all_steps_;
  std::int64_t all_rows_;  // Of blocks.
  std::int64_t steps_;
  std::int64_t rows_;
};

}  // namespace

void lower_minimal_matmul(KernelSet& kernels, const MatmulConfig& config) {
  // Its few long steps give short samples that agree with each other, but not with the whole.
  kernels.loops.settles = false;
  MinimalKernels(kernels, config).write();
}

}  // namespace npe::detail::ops
