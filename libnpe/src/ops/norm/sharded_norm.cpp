// Each core sums its part of every row. For each statistic, the cores that share those rows then
// tell the first that they are ready, and it lets them go. Each of a few workers reads the others'
// sums of some rows, and the first gathers the results and multicasts them. A grid that is sharded
// by width sums along its lines first, and then across them.

#include "ops/norm/sharded_norm.hpp"

#include "kernels/forwarding.hpp"
#include "kernels/repeated_passes.hpp"
#include "ops/norm/row_sweeps.hpp"

namespace npe::detail::ops {
namespace {

class ShardedNormKernels {
 public:
  explicit ShardedNormKernels(KernelSet& kernels)
      : kernels_(kernels),
        op_(kernels.op),
        input_(kernels.inputs[0]),
        kept_(op_.kept_type()),
        height_(input_.shard_page_rows()),
        width_(input_.shard_page_columns()),
        sharers_(input_.shard_columns()),
        line_(sharers_),
        statistics_(op_.function == "rms_norm" ? 1 : 2) {
    const Core grid = input_.memory.bounds().size();
    const std::int64_t line = input_.memory.by_columns ? grid.row : grid.column;
    const bool has_stages = input_.shard_rows() == 1 && std::min(grid.column, grid.row) > 1 &&
                            sharers_ % line == 0 &&
                            (!input_.memory.by_columns || grid.row == op_.grid.row);
    if (has_stages) line_ = line;
    rows_per_worker_ = divide_up(height_, line_);
    workers_ = divide_up(height_, rows_per_worker_);
  }

  void write() {
    for (const char* name : {"sums", "others", "result", "global", "weights", "constants"})
      kernels_.add_circular_buffer(name, 1, 0);
    // Two copies of a shard, the rows' sums at each stage, and the sums that other cores send.
    kernels_.buffer_bytes += ((2 * height_ * width_) + (((2 * statistics_) + 1) * height_) +
                              divide_up(height_, sharers_) + (statistics_ * sharers_)) *
                             tile_bytes(kept_);
    for (const TensorSpec& other : op_.inputs)
      kernels_.buffer_bytes += other.is_sharded() ? 0 : width_ * tile_bytes(other.type);
    for (group_ = 0; group_ < input_.shard_rows(); ++group_) {
      for (std::int64_t rank = 0; rank < sharers_; ++rank) {
        DataKernel kernel =
            kernels_.data_kernel(core_of(rank), "BRISC", Noc::noc0, kernels_.cost("launch"));
        for (std::int64_t i = 0; i < statistics_; ++i) exchange(kernel, rank);
        fetch_constants(rank);
        compute(rank);
      }
    }
  }

 private:
  Core core_of(std::int64_t rank) const { return input_.shard_core(group_, rank); }
  std::int64_t lines() const { return sharers_ / line_; }
  // None if it is no worker.
  std::int64_t rows_of(std::int64_t rank) const {
    return std::clamp<std::int64_t>(height_ - (rank % line_ * rows_per_worker_), 0,
                                    rows_per_worker_);
  }

  void sum_up(DataKernel& kernel, std::int64_t rank) const {
    const std::int64_t place = rank % line_;
    kernel->reserve("others");
    for (std::int64_t row = 0; row < rows_of(rank); ++row) {
      for (std::int64_t i = 0; i < line_; ++i)
        kernel.read_from(core_of(rank - place + ((place + i) % line_)), tile_bytes(kept_));
      kernel->read_barrier();
      if (rank >= line_ || lines() == 1) continue;
      if (row == 0) kernel->wait("lines", lines() - 1);
      for (std::int64_t line = 1; line < lines(); ++line)
        kernel.read_from(core_of(rank + (line * line_)), tile_bytes(kept_));
      kernel->read_barrier();
    }
    kernel.push("others");
    kernel->wait_front("result");
    kernel.pop("result");
    if (rank >= line_) kernel->signal("lines", core_of(place), kernel.direct_call(0));
    if (rank < line_ && rank > 0) kernel->signal("workers", core_of(0), kernel.direct_call(0));
  }

  void exchange(DataKernel& kernel, std::int64_t rank) const {
    const CoreRange others = input_.shard_rows() == 1 || sharers_ == 1
                                 ? input_.memory.bounds()
                                 : CoreRange{core_of(1), core_of(sharers_ - 1)};
    kernel->wait_front("sums");
    if (rank > 0) kernel->signal("ready", core_of(0), kernel.direct_call(0)).wait("go");
    if (rank == 0 && sharers_ > 1) {
      kernel->wait("ready", sharers_ - 1);
      kernels::multicast_with_signal(kernel, others, 0, "go");
    }
    if (rows_of(rank) > 0) sum_up(kernel, rank);
    kernel.pop("sums");
    kernel->reserve("global");
    if (rank > 0) kernel->wait("go", workers_);
    if (rank == 0 && workers_ > 1) kernel->wait("workers", workers_ - 1);
    for (std::int64_t worker = 0; rank == 0 && worker < workers_; ++worker)
      kernel.read_from(core_of(worker), rows_of(worker) * tile_bytes(kept_));
    kernel->read_barrier();
    kernel.push("global");
    for (std::int64_t worker = 0; rank == 0 && sharers_ > 1 && worker < workers_; ++worker) {
      kernels::multicast_with_signal(kernel, others, rows_of(worker) * tile_bytes(kept_), "go");
      kernel->write_barrier();
    }
  }

  void fetch_constants(std::int64_t rank) const {
    DataKernel kernel =
        kernels_.data_kernel(core_of(rank), "NCRISC", Noc::noc1, kernels_.cost("launch"));
    kernel.fill_zeros(tile_bytes(DataType::bfloat16) + (rows_of(rank) > 0 ? tile_bytes(kept_) : 0));
    kernel.spend(kernels_.cost("norm.constants"));
    kernel->reserve("constants").push("constants").reserve("weights");
    for (const char* name : {"weight", "bias"}) {
      if (const PlacedTensor* weight = kernels_.input(name))
        read_weight(kernels_, kernel, *weight, rank * width_, width_);
    }
    kernel.push("weights");
  }

  void compute(std::int64_t rank) const {
    ComputeKernel kernel = kernels_.compute(core_of(rank));
    const std::int64_t block = kernels::register_block(op_, width_);
    const auto run = [&](std::string_view name, Math math, bool with_column = false) {
      Pass pass{name, math, height_ * width_, kept_, kept_, kept_, block};
      pass.with_column = with_column;
      kernel.run(pass);
    };
    if (op_.input("residual_input_tensor") != nullptr) run("residual", Math::add);
    for (std::int64_t left = statistics_; left > 0; --left) {
      const bool is_variance = left == 1;
      if (is_variance) run("square", Math::multiply);
      if (left == statistics_) kernel->wait_front("constants");
      kernel->reserve("sums");
      kernel.run({is_variance ? "squares" : "sums",
                  Math::reduce_rows,
                  height_,
                  kept_,
                  kept_,
                  {},
                  1,
                  width_});
      kernel->push("sums");
      if (rows_of(rank) > 0) {
        kernel->wait_front("others").reserve("result");
        kernel.run({is_variance ? "variance" : "mean",
                    Math::reduce_rows,
                    rows_of(rank),
                    kept_,
                    kept_,
                    {},
                    1,
                    line_ + lines() - 1});
        if (is_variance && rank < line_) {
          kernel.run({"root", Math::add, rows_of(rank), kept_, kept_, kept_, 1, 1,
                      kernels_.cost.vector("rsqrt")});
        }
        kernel->pop("others").push("result");
      }
      kernel->wait_front("global");
      run(is_variance ? "normalise" : "centre", is_variance ? Math::multiply : Math::add, true);
      kernel->pop("global");
    }
    kernel->wait_front("weights");
    if (op_.input("weight") != nullptr) run("weight", Math::multiply);
    if (op_.input("bias") != nullptr) run("bias", Math::add);
  }

  KernelSet& kernels_;
  const Launch& op_;
  const PlacedTensor& input_;
  DataType kept_;
  std::int64_t height_;  // Of a shard, in tiles.
  std::int64_t width_;
  std::int64_t sharers_;  // The cores that have parts of the same rows.
  std::int64_t line_;     // How many of them sum together at first.
  std::int64_t statistics_;
  std::int64_t rows_per_worker_ = 1;
  std::int64_t workers_ = 1;  // Of each line.
  std::int64_t group_ = 0;    // The row of shards that is being written.
};

}  // namespace

void lower_sharded_norm(KernelSet& kernels) {
  if (!kernels.inputs[0].is_tiled) kernels.refuse("for a row-major input");
  if (kernels.inputs[0].shard_rows() == 1 &&
      area(kernels.inputs[0].memory.bounds().size()) > kernels.inputs[0].shard_columns() * 2)
    kernels.refuse("for shards that are scattered over the grid");
  ShardedNormKernels(kernels).write();
}

}  // namespace npe::detail::ops
