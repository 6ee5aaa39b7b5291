// The kernels of every kind of matmul but `minimal`. A round makes one block of the output, in
// steps along the inner dimension. NCRISC feeds the first operand; BRISC feeds the second, and
// writes.

#include "kernels/forwarding.hpp"
#include "ops/matmul/plan.hpp"

namespace npe::detail::ops {
namespace {

// A part of a tensor, in tiles.
struct Patch {
  std::int64_t batch = 0;
  std::int64_t top = 0;
  std::int64_t left = 0;
  Block size;
};

// One core's side of a feed. A sender multicasts once every consumer has said that it has room.
class FeedEnd {
 public:
  FeedEnd(KernelSet& kernels, DataKernel& kernel, const Feed& feed, Core core, std::string queue)
      : kernels_(kernels),
        kernel_(kernel),
        feed_(feed),
        core_(core),
        queue_(std::move(queue)),
        consumes_(std::ranges::count(feed.consumers, core) > 0) {}

  /// `fetch` returns whether it has put the block into the sender's own queue.
  template <class Fetch>
  void pass_block(std::size_t turn, std::int64_t bytes, const Fetch& fetch) {
    const Core sender = feed_.senders[turn];
    if (consumes_) kernel_->reserve(queue_);
    const bool has_block = sender == core_ && fetch();
    if (sender != core_ && consumes_) {
      kernels::receive_block(kernel_, kernels_.cost, queue_, sender);
    }
    if (sender == core_) {
      kernels::multicast_block(kernel_, kernels_.cost, queue_, {feed_.first, feed_.last},
                               std::ssize(feed_.consumers) - (consumes_ ? 1 : 0), bytes,
                               consumes_ && !has_block);
    }
    if (consumes_) kernel_.push(queue_);
  }

 private:
  KernelSet& kernels_;
  DataKernel& kernel_;
  const Feed& feed_;
  Core core_;
  std::string queue_;
  bool consumes_;
};

class MatmulKernels {
 public:
  MatmulKernels(KernelSet& kernels, const MatmulConfig& config)
      : kernels_(kernels),
        config_(config),
        plan_(plan_matmul(kernels.op, config_)),
        cycles_(kernels.op, config_, kernels.cost),
        all_steps_(divide_up(plan_.size.k, config_.in0_block_w)),
        steps_(kernels.loop(all_steps_, 1).rounds(all_steps_)),
        across_(divide_up(plan_.part.width, plan_.block.width)),
        down_(divide_up(plan_.part.height, plan_.block.height)),
        reads_banks_(config_.kind == MatmulKind::dram_sharded),
        writes_(kernels.loops.keeps_output &&
                (reads_banks_ || !kernels.output().is_in_shards_of_l1())) {}

  void write() {
    kernels_.add_circular_buffer("in0", 2, 0);
    kernels_.add_circular_buffer("in1", reads_banks_ ? 3 : 2, 0);
    kernels_.add_circular_buffer("bias", 1, 0);
    kernels_.add_circular_buffer("out", subblocks_in(plan_.block), 0);
    kernels_.buffer_bytes = matmul_buffer_bytes(kernels_.op, config_);
    const program::Loop blocks = kernels_.loop(plan_.cores.front().rounds);
    for (MatmulCore core : plan_.cores) {
      core.rounds = blocks.rounds(core.rounds);
      feed_in0(core);
      if (!core.computes) continue;
      feed_in1_and_write(core);
      compute(core);
    }
  }

 private:
  Patch output_of(const MatmulCore& core, std::int64_t round) const {
    round += core.first_round;
    const std::int64_t top = round / across_ % down_ * plan_.block.height;
    const std::int64_t left = round % across_ * plan_.block.width;
    return {round / across_ / down_,
            core.top + top,
            core.left + left,
            {std::min(plan_.block.height, plan_.part.height - top),
             std::min(plan_.block.width, plan_.part.width - left)}};
  }
  std::int64_t subblocks_in(Block block) const {
    return divide_up(block.height, config_.out_subblock.height) *
           divide_up(block.width, config_.out_subblock.width);
  }
  bool needs_bias(std::int64_t round) const {
    return kernels_.inputs.size() > 2 && (round == 0 || across_ > 1);
  }

  // Tiles beyond the tensor's edge are padding, and stay where they are.
  void move_tiles(DataKernel& kernel, bool reads, const PlacedTensor& tensor,
                  std::int64_t batch_rows, const Patch& patch) const {
    const bool is_transposed = (&tensor == kernels_.inputs.data() && config_.transposes[0]) ||
                               (&tensor == &kernels_.inputs[1] && config_.transposes[1]);
    const std::int64_t rows = tensor.batch_height() / kTileSide;
    const std::int64_t columns = tensor.page_columns();
    const std::int64_t first_row = patch.batch * batch_rows % tensor.page_rows();
    for (std::int64_t row = patch.top; row < std::min(batch_rows, patch.top + patch.size.height);
         ++row) {
      for (std::int64_t i = patch.left; i < std::min(columns, patch.left + patch.size.width); ++i) {
        const std::int64_t at = first_row + row;
        kernel.move(reads, tensor,
                    is_transposed ? (at / rows * rows * columns) + (i * rows) + (at % rows)
                                  : (at * columns) + i,
                    0, tensor.page_bytes());
      }
    }
    reads ? kernel->read_barrier() : kernel->write_barrier();
  }

  // The rows of a block do not lie together in a shard that is wider, so they are copied.
  bool fetch_in0(DataKernel& kernel, Core core, const Patch& patch) const {
    const PlacedTensor& a = kernels_.inputs[0];
    if (!a.is_in_shards_of_l1()) {
      // Batches that share this operand find it still in its buffer.
      const bool is_kept = patch.batch > 0 && a.batches() == 1 && across_ * down_ == 1 &&
                           config_.kind == MatmulKind::one_d;
      if (!is_kept) move_tiles(kernel, true, a, plan_.size.m, patch);
      // The columns that pad the inner dimension's last tile must be zeros.
      const std::int64_t padding = patch.size.height * kTileSide * (a.width() - a.side(0));
      if (padding > 0 && patch.left + patch.size.width >= plan_.size.k)
        kernel.spend(static_cast<double>(padding) * kernels_.cost("fill.word"));
      return true;
    }
    if (a.shard_page_rows() == 1 || a.shard_page_columns() == patch.size.width) return false;
    for (std::int64_t row = 0; row < patch.size.height; ++row)
      kernel.read_from(core, patch.size.width * a.page_bytes());
    kernel->read_barrier();
    return true;
  }

  void feed_in0(const MatmulCore& core) {
    DataKernel kernel =
        kernels_.data_kernel(core.core, "NCRISC", core.in0_noc, kernels_.cost("matmul.launch"));
    const Feed& feed = plan_.feeds[core.feeds[0]];
    const PlacedTensor& a = kernels_.inputs[0];
    const std::int64_t tiles_per_turn =
        a.is_in_shards_of_l1() ? a.shard_page_columns() : plan_.size.k;
    FeedEnd end(kernels_, kernel, feed, core.core, "in0");
    for (std::int64_t round = 0; round < core.rounds; ++round) {
      const Patch out = output_of(core, round);
      for (std::int64_t step = 0; step < steps_; ++step) {
        const Patch patch{
            out.batch, out.top, step * config_.in0_block_w, {out.size.height, config_.in0_block_w}};
        end.pass_block(patch.left / tiles_per_turn % feed.senders.size(),
                       patch.size.tiles() * a.page_bytes(),
                       [&] { return fetch_in0(kernel, core.core, patch); });
      }
    }
    kernel->write_barrier();
  }

  // A core beside its bank reads the largest packets that divide a block, two blocks at a time.
  void read_own_bank(DataKernel& kernel, const MatmulCore& core) {
    const PlacedTensor& b = kernels_.inputs[1];
    const std::int64_t tiles = config_.in0_block_w * plan_.block.width;
    const auto largest = static_cast<std::int64_t>(kernels_.op.device.constants.max_packet_bytes);
    const std::int64_t together =
        divisors_of(tiles, std::max<std::int64_t>(1, largest / b.page_bytes())).front();
    const Bank bank{static_cast<int>(core.left / plan_.part.width / config_.workers_per_bank)};
    for (std::int64_t step = 0; step < steps_; ++step) {
      kernel->reserve("in1");
      for (std::int64_t i = 0; i < tiles / together; ++i)
        kernel.read_from(bank, together * b.page_bytes());
      if (step == 0) continue;
      kernels_.assembler.wait_for_earlier_reads(*kernel, Noc::noc0, tiles / together);
      kernel.push("in1");
    }
    kernel->read_barrier();
    kernel.push("in1");
  }

  void write_to_shards(DataKernel& kernel, const Patch& out) const {
    const PlacedTensor& output = kernels_.output();
    const std::int64_t width = output.is_sharded() ? output.shard_page_columns() : 1;
    const std::int64_t right = std::min(plan_.size.n, out.left + out.size.width);
    kernel->wait_front("out", subblocks_in(out.size));
    for (std::int64_t column = out.left, count = 0; column < right; column += count) {
      count = std::min(right - column, width - (column % width));
      const std::int64_t bytes = count * output.page_bytes();
      for (std::int64_t row = 0; row < out.size.height; ++row)
        kernel->write(output.place((row * plan_.size.n) + column), bytes,
                      kernel.direct_call(bytes));
    }
    kernel->write_barrier().pop("out", subblocks_in(out.size));
  }

  void write_subblocks(DataKernel& kernel, const Patch& out) const {
    const auto [height, width] = config_.out_subblock;
    for (std::int64_t top = 0; top < out.size.height; top += height) {
      for (std::int64_t left = 0; left < out.size.width; left += width) {
        kernel->wait_front("out");
        move_tiles(
            kernel, false, kernels_.output(), plan_.size.m,
            {out.batch,
             out.top + top,
             out.left + left,
             {std::min(height, out.size.height - top), std::min(width, out.size.width - left)}});
        kernel.pop("out");
      }
    }
  }

  void feed_in1_and_write(const MatmulCore& core) {
    const Noc noc = core.in0_noc == Noc::noc0 ? Noc::noc1 : Noc::noc0;
    DataKernel kernel =
        kernels_.data_kernel(core.core, "BRISC", noc, kernels_.cost("matmul.launch"));
    const Feed& feed = plan_.feeds[core.feeds[1]];
    FeedEnd weights(kernels_, kernel, feed, core.core, "in1");
    FeedEnd bias(kernels_, kernel, feed, core.core, "bias");
    const auto pass = [&](FeedEnd& end, const PlacedTensor& tensor, std::int64_t rows,
                          const Patch& patch) {
      end.pass_block(0, patch.size.tiles() * tensor.page_bytes(), [&] {
        if (!tensor.is_in_shards_of_l1()) move_tiles(kernel, true, tensor, rows, patch);
        return true;
      });
    };
    for (std::int64_t round = 0; round < core.rounds; ++round) {
      const Patch out = output_of(core, round);
      if (reads_banks_) read_own_bank(kernel, core);
      for (std::int64_t step = 0; !reads_banks_ && step < steps_; ++step) {
        pass(weights, kernels_.inputs[1], plan_.size.k,
             {out.batch,
              step * config_.in0_block_w,
              out.left,
              {config_.in0_block_w, out.size.width}});
      }
      if (needs_bias(round))
        pass(bias, kernels_.inputs[2], 1, {0, 0, out.left, {1, out.size.width}});
      if (writes_) reads_banks_ ? write_to_shards(kernel, out) : write_subblocks(kernel, out);
    }
    kernel->write_barrier();
  }

  void compute(const MatmulCore& core) {
    ComputeKernel compute = kernels_.compute(core.core);
    const bool has_bias = kernels_.inputs.size() > 2;
    const double step_cycles = kernels_.cost("matmul.block");
    // The unpacker transposes the second operand on the way, but the first takes a pass of its own.
    const DataType type = kernels_.inputs[0].type;
    const std::int64_t transposed =
        config_.transposes[0] ? plan_.block.height * config_.in0_block_w : 0;
    const double transposing_cycles =
        kernels_.cost.cycles_of({"transpose", Math::copy, transposed, type, type, {}, 4});
    for (std::int64_t round = 0; round < core.rounds; ++round) {
      const std::int64_t subblocks = subblocks_in(output_of(core, round).size);
      const auto work = [&](double cycles, bool is_final) {
        if (!is_final || !writes_) return compute.spend(static_cast<double>(subblocks) * cycles);
        for (std::int64_t i = 0; i < subblocks; ++i) {
          compute->reserve("out");
          compute.spend(cycles);
          compute->push("out");
        }
      };
      for (std::int64_t step = 0; step < steps_; ++step) {
        const bool is_last = step + 1 == steps_;
        const double before_last = step == 0 ? cycles_.first : cycles_.middle;
        compute->wait_front("in0").wait_front("in1");
        compute.spend(step_cycles + transposing_cycles);
        work(is_last ? cycles_.last : before_last, is_last && !has_bias);
        compute->pop("in0").pop("in1");
      }
      if (needs_bias(round)) compute->wait_front("bias");
      if (has_bias) work(cycles_.finishing, true);
      if (needs_bias(round)) compute->pop("bias");
    }
  }

  KernelSet& kernels_;
  const MatmulConfig& config_;
  MatmulPlan plan_;
  SubblockCycles cycles_;
  std::int64_t all_steps_;
  std::int64_t steps_;
  std::int64_t across_;  // Blocks, in a core's part of the output.
  std::int64_t down_;
  bool reads_banks_;
  bool writes_;
};

}  // namespace

MatmulConfig with_padded_subblocks(const Launch& op, MatmulConfig config) {
  if (config.kind != MatmulKind::dram_sharded || config.out_subblock.height > 1) return config;
  const std::int64_t width = config.out_block.width;
  const std::int64_t most = op.register_tiles() / (op.dst_full_sync ? 2 : 1);
  const std::int64_t fewest = divide_up(width, most);
  if (fewest * config.out_subblock.width < width)
    config.out_subblock.width = divide_up(width, fewest);
  return config;
}

void lower_matmul(KernelSet& kernels, const MatmulConfig& config) {
  const Launch& op = kernels.op;
  if (op.inputs[1].is_in_shards_of_l1() && !config.is_apart() && !config.mcast_in0)
    kernels.refuse("for multicasting a second input that is sharded in L1");
  if (op.inputs[0].is_in_shards_of_l1() && config.kind == MatmulKind::minimal)
    kernels.refuse("for a sharded first input");
  if ((config.transposes[0] || config.transposes[1]) && config.kind >= MatmulKind::dram_sharded)
    kernels.refuse(
        "for this config with a transposed input, which ttnn transposes in an op of its own");
  if (config.kind == MatmulKind::minimal) return lower_minimal_matmul(kernels, config);
  MatmulKernels(kernels, with_padded_subblocks(op, config)).write();
}

}  // namespace npe::detail::ops
