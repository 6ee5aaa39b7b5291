// What ttnn asks of a matmul's tensors and its config, beyond what its kernels' model needs.

#include "ops/definition.hpp"
#include "ops/matmul/config.hpp"

namespace npe::detail::ops {
namespace {

// In these, `a` is the first input and `b` the weights.
class MatmulRules {
 public:
  MatmulRules(const DeviceOp& op, const MatmulConfig& config)
      : op_(op), a_(op.inputs[0]), b_(op.inputs[1]), config_(config), each_(op, false) {}

  void check() const {
    check_batches();
    check_output();
    switch (config_.kind) {
      case MatmulKind::two_d:
        check_multicast();
        return check_2d();
      case MatmulKind::one_d:
        check_multicast();
        return check_1d();
      case MatmulKind::reuse:
        return check_reuse();
      case MatmulKind::dram_sharded:
        return check_dram_sharded();
      case MatmulKind::minimal:
        return check_minimal();
      case MatmulKind::multi_core:
        return require(!a_.is_sharded() && !b_.is_sharded() && !op_.output().is_sharded(),
                       "ttnn finds no config for these sharded tensors; give one");
    }
  }

 private:
  void check_batches() const {
    if (b_.batches() == 1) return;
    require(a_.shape.size() == b_.shape.size(), "batched weights need the first input's rank");
    const bool keeps_a = a_.batches() == 1 && config_.kind == MatmulKind::one_d &&
                         !config_.mcast_in0 && !a_.is_sharded();
    require(keeps_a || std::equal(a_.shape.begin(), a_.shape.end() - 2, b_.shape.begin()),
            "batched weights need the first input's batches, unless that has none and the config "
            "is 1d without mcast_in0");
  }

  Sharding output_sharding() const {
    if (config_.kind == MatmulKind::two_d) return Sharding::block;
    const bool is_wide = config_.kind == MatmulKind::dram_sharded ||
                         (config_.kind == MatmulKind::one_d && config_.mcast_in0);
    return is_wide ? Sharding::width : Sharding::height;
  }

  void check_output() const {
    const MemoryConfig asked = op_.call.outputs[0].memory.value_or(MemoryConfig{});
    if (asked.sharding == Sharding::interleaved || config_.kind == MatmulKind::minimal ||
        config_.kind == MatmulKind::multi_core)
      return;
    const Core cores = asked.bounds().size();
    const bool is_line = asked.sharding == Sharding::block && config_.kind == MatmulKind::one_d &&
                         (config_.mcast_in0 ? cores.row : cores.column) == 1;
    require(asked.sharding == output_sharding() || is_line,
            fmt::format("a sharded output of this {} config must be sharded by '{}'",
                        name_of(config_.kind), name_of(output_sharding())));
  }

  void check_multicast() const {
    require(!config_.fuse_batch || b_.batches() == 1, "batched weights forbid fuse_batch");
    require(config_.fuse_batch || !a_.is_sharded(), "a sharded first input needs fuse_batch");
    require(config_.fuse_batch || !op_.output().is_sharded() || op_.output().batches() == 1,
            "a sharded output with batches needs fuse_batch");
  }

  void check_2d() const {
    require(config_.per_core.height <= MatmulSize(op_, config_.fuse_batch).m,
            "per_core_m must not exceed the output's height in tiles");
    require(!b_.is_sharded() || !config_.transpose_mcast, "sharded weights forbid transpose_mcast");
    if (a_.memory.sharding == Sharding::block) {
      require(a_.memory.by_columns == config_.transpose_mcast,
              "the first input's shards must be col_major with transpose_mcast, and row_major "
              "without");
    } else if (a_.is_sharded()) {
      require(!config_.transpose_mcast && config_.in0_block_w == each_.k &&
                  a_.memory.bounds().size().column == 1,
              "2d takes shards by height only on one column of cores, with in0_block_w as the "
              "whole inner dimension, and without transpose_mcast");
    }
  }

  void check_1d() const {
    require(!a_.memory.by_columns, "the first input's shards must be row_major for this config");
    require(config_.mcast_in0 || !b_.is_sharded(), "1d takes sharded weights only with mcast_in0");
  }

  void check_reuse() const {
    const std::int64_t height = config_.per_core.height;
    const std::int64_t rows = op_.output().page_rows();
    require(config_.per_core.width == each_.n, "reuse needs per_core_n to be the output's width");
    require(a_.batches() == 1 || b_.batches() > 1,
            "reuse needs batched weights for a batched first input");
    require(rows % height == 0 && each_.m % config_.out_subblock.height == 0,
            "reuse needs per_core_m to divide all the batches' rows, and out_subblock one batch's");
    require(!a_.is_sharded() || config_.in0_block_w == a_.shard_page_columns(),
            "reuse needs in0_block_w to be the width of the first input's shards");
    require(!b_.is_sharded() || (b_.memory.sharding == Sharding::height && height % each_.m == 0),
            "reuse takes sharded weights only by height, with whole batches on each core");
    require(!a_.is_sharded() || !b_.is_sharded() || a_.memory.cores == b_.memory.cores,
            "reuse needs both sharded inputs on the same cores");
    const TensorSpec& leader = a_.is_in_shards_of_l1() ? a_ : b_;
    require(!leader.is_in_shards_of_l1() || rows / height % leader.memory.core_count() == 0,
            "reuse needs the blocks to divide evenly among the cores of its sharded input");
  }

  void check_dram_sharded() const {
    require(each_.m == 1 && config_.per_core.height == 1,
            "dram_sharded needs a first input that is one tile high");
    require(config_.workers_per_bank == 1 ||
                (op_.device.arch == "blackhole" && config_.workers_per_bank <= 3 &&
                 b_.shard_page_columns() % config_.workers_per_bank == 0),
            "only Blackhole takes 2 or 3 workers_per_bank, and they must divide a bank's shard");
    require(op_.output().is_in_shards_of_l1(), "dram_sharded needs an output sharded in L1");
    require(each_.k % a_.shard_page_columns() == 0,
            "dram_sharded needs the first input's shards to divide its width evenly");
    require(!a_.memory.by_columns, "the first input's shards must be row_major for this config");
  }

  void check_minimal() const {
    require(b_.batches() == 1, "minimal_matmul takes no batched weights");
    require(std::min(config_.grid.column, config_.grid.row) >= 2,
            "minimal_matmul needs at least 2 x 2 cores");
  }

  const DeviceOp& op_;
  const TensorSpec& a_;
  const TensorSpec& b_;
  const MatmulConfig& config_;
  MatmulSize each_;
};

}  // namespace

void check_matmul_rules(const DeviceOp& op, const MatmulConfig& config) {
  MatmulRules(op, config).check();
}

bool can_fuse_bias(const Launch& op, MatmulKind kind) {
  if (kind == MatmulKind::minimal) return true;
  return kind != MatmulKind::reuse && kind != MatmulKind::multi_core &&
         op.inputs[1].batches() == 1 && op.inputs.back().height() == kTileSide;
}

bool can_fuse_activations(std::span<const std::string> activations, MatmulKind kind) {
  constexpr auto kFusable =
      std::to_array<std::string_view>({"relu", "relu6", "gelu", "tanh", "hardtanh", "sigmoid",
                                       "hardsigmoid", "silu", "swish", "softplus"});
  if (activations.size() != 1 || kind == MatmulKind::reuse || kind == MatmulKind::multi_core)
    return false;
  return kind == MatmulKind::minimal ||
         std::ranges::count(kFusable, lower_case(activation_name(activations[0]))) > 0;
}

}  // namespace npe::detail::ops
