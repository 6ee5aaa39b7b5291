#include "ops/matmul/plan.hpp"

namespace npe::detail::ops {
namespace {

bool has_core(const std::vector<Core>& cores, Core core) {
  return std::ranges::count(cores, core) > 0;
}

void span_cores(const std::vector<Core>& cores, Feed& feed) {
  feed.first = feed.last = cores.front();
  for (const Core core : cores) {
    feed.first = {std::min(feed.first.column, core.column), std::min(feed.first.row, core.row)};
    feed.last = {std::max(feed.last.column, core.column), std::max(feed.last.row, core.row)};
  }
}

// The nearest free core after a bank's tile. A bank beyond the grid's rows gets one further along,
// clear of its neighbour's traffic.
std::vector<Core> cores_beside_banks(const Launch& op, std::int64_t count, std::int64_t per_bank) {
  constexpr int kAside = 3;
  const std::vector<int> columns = op.device.worker_columns();
  const std::vector<int> rows = op.device.worker_rows();
  const std::vector<int> banks = op.device.dram_banks();
  if (count > std::ssize(banks) * per_bank || count > area(op.grid))
    throw InputError("the second input has more shards than the device has DRAM banks");
  std::vector<Core> cores;
  for (std::int64_t worker = 0; worker < count; ++worker) {
    const Coord at = op.device.dram_channels[banks[worker / per_bank]].bank_tiles[0];
    const auto column = static_cast<int>(std::ranges::upper_bound(columns, at.x) - columns.begin());
    const auto row = static_cast<int>(std::ranges::lower_bound(rows, at.y) - rows.begin());
    const bool is_beyond = row >= op.grid.row;
    std::int64_t index = (std::min(row, op.grid.row - 1) * op.grid.column) +
                         std::min(column + (is_beyond ? kAside : 0), op.grid.column - 1);
    while (has_core(cores, core_in(op.grid, index))) index = (index + 1) % area(op.grid);
    cores.push_back(core_in(op.grid, index));
  }
  return cores;
}

class MatmulPlanner {
 public:
  MatmulPlanner(const Launch& op, const MatmulConfig& config)
      : op_(op),
        config_(config),
        plan_{{op, config.fuse_batch && !config.is_apart()},
              config.kind == MatmulKind::dram_sharded ? config.out_block : config.per_core,
              config.out_block,
              {},
              {}} {}

  // Without multicasts, each core fetches both operands for its own blocks.
  MatmulPlan apart() {
    const MatmulSize& size = plan_.size;
    plan_.part = {size.m, size.n};
    plan_.block.height = std::min(size.m, plan_.block.height);
    const std::int64_t rounds = size.batches * plan_.part.tiles() / plan_.block.tiles();
    const std::int64_t together = divide_up(config_.per_core.height, size.m);
    const bool by_columns = !op_.inputs[0].is_sharded() || op_.inputs[0].memory.by_columns;
    for (const Share& share :
         kernels::split_evenly(divide_up(rounds, together), config_.grid,
                               by_columns ? CoreOrder::by_columns : CoreOrder::by_rows)) {
      const std::int64_t first = share.first * together;
      plan_.cores.push_back({share.core,
                             true,
                             0,
                             0,
                             first,
                             std::min(share.count * together, rounds - first),
                             {plan_.feeds.size(), plan_.feeds.size()},
                             Noc::noc0});
      plan_.feeds.push_back({{share.core}, {share.core}, {}, {}});
    }
    return plan_;
  }

  // Each row of the output's parts shares the first operand, and each column the second.
  MatmulPlan in_rows_and_columns() {
    const std::int64_t rows = divide_up(plan_.size.m, plan_.part.height);
    const std::int64_t columns = divide_up(plan_.size.n, plan_.part.width);
    const std::int64_t rounds = plan_.size.batches *
                                divide_up(plan_.part.height, plan_.block.height) *
                                divide_up(plan_.part.width, plan_.block.width);
    const std::vector<Core> beside_banks =
        config_.kind == MatmulKind::dram_sharded
            ? cores_beside_banks(op_, columns, config_.workers_per_bank)
            : std::vector<Core>();
    plan_.feeds.resize(rows + columns);
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        const Core core = beside_banks.empty() ? core_of(row, column) : beside_banks[column];
        const std::array feeds{static_cast<std::size_t>(row),
                               static_cast<std::size_t>(rows + column)};
        plan_.cores.push_back(
            {core, true, row * plan_.part.height, column * plan_.part.width, 0, rounds, feeds});
        for (const std::size_t feed : feeds) plan_.feeds[feed].consumers.push_back(core);
      }
    }
    if (config_.kind == MatmulKind::two_d && !op_.inputs[0].is_sharded()) split_nocs();
    for (std::int64_t i = 0; i < rows + columns; ++i) {
      if (i < rows && op_.inputs[0].is_in_shards_of_l1()) {
        send_from_shards(i, rounds);
      } else {
        send_from_first(plan_.feeds[i]);
      }
    }
    return plan_;
  }

 private:
  Core core_of(std::int64_t row, std::int64_t column) const {
    if (config_.kind == MatmulKind::one_d && !config_.mcast_in0 &&
        op_.inputs[0].is_in_shards_of_l1())
      return op_.inputs[0].shard_core(row, 0);
    if (config_.kind == MatmulKind::one_d) return core_in(config_.grid, row + column);
    if (config_.transpose_mcast) std::swap(row, column);
    const TensorSpec& a = op_.inputs[0];
    const Core first = a.is_in_shards_of_l1() ? a.memory.bounds().first : Core{};
    return {first.column + static_cast<int>(column), first.row + static_cast<int>(row)};
  }

  // The right half of the receivers writes over the other NoC.
  void split_nocs() {
    const int middle = (plan_.cores.back().core.column + 1) / 2;
    for (MatmulCore& one : plan_.cores) {
      if (one.core.column > middle && one.core.row > 0) one.in0_noc = Noc::noc0;
    }
  }

  void send_from_first(Feed& feed) const {
    const std::vector<Core>& cores = feed.consumers;
    feed.senders = {cores.front()};
    const bool spans_sender = config_.kind == MatmulKind::one_d || cores.size() == 1;
    span_cores({cores.begin() + (spans_sender ? 0 : 1), cores.end()}, feed);
  }

  void send_from_shards(std::int64_t row, std::int64_t rounds) {
    const TensorSpec& a = op_.inputs[0];
    Feed& feed = plan_.feeds[row];
    std::vector<Core> spanned = feed.consumers;
    for (std::int64_t column = 0; column < a.shard_columns(); ++column) {
      const Core core = a.shard_core(row, column);
      feed.senders.push_back(core);
      if (has_core(feed.consumers, core)) continue;
      plan_.cores.push_back({core, false, 0, 0, 0, rounds, {static_cast<std::size_t>(row), 0}});
      if (config_.kind != MatmulKind::two_d) spanned.push_back(core);
    }
    span_cores(spanned, feed);
  }

  const Launch& op_;
  const MatmulConfig& config_;
  MatmulPlan plan_;
};

}  // namespace

MatmulPlan plan_matmul(const Launch& op, const MatmulConfig& config) {
  MatmulPlanner planner(op, config);
  return config.is_apart() ? planner.apart() : planner.in_rows_and_columns();
}

double accumulating_cycles(DataType type, kernels::OpCosts& cost) {
  return as_real(tile_bytes(type)) / 1024 * cost("pack.accumulate_kib");
}

SubblockCycles::SubblockCycles(const Launch& op, const MatmulConfig& config,
                               kernels::OpCosts& cost) {
  const std::int64_t tiles = config.out_subblock.tiles();
  const bool has_bias = op.inputs.size() > 2;
  const DataType partial = partial_type(op);
  Pass pass{.name = "product",
            .math = Math::product,
            .tiles = tiles,
            .from = op.inputs[0].type,
            .to = partial,
            .with = op.inputs[1].type,
            .block = tiles,
            .depth = config.in0_block_w,
            .block_height = config.out_subblock.height};
  first = cost.cycles_of(pass);
  const bool has_partials = config.in0_block_w < op.inputs[0].page_columns();
  if (!op.packer_l1_acc && has_partials) pass.reloaded = partial;
  if (op.packer_l1_acc && has_partials)
    pass.packer_vector_cycles = accumulating_cycles(partial, cost);
  last = middle = cost.cycles_of(pass);
  pass.packer_vector_cycles = 0;
  if (has_bias) {
    pass = {"bias", Math::add, tiles, partial, op.output().type, op.inputs[2].type, tiles};
  } else {
    pass.to = op.output().type;
    if (has_partials) pass.reloaded = partial;
  }
  // The packer applies a ReLU by itself, and its thread runs any other activation.
  if (op.functions.size() != 1 || op.functions[0].name != "relu")
    pass.packer_vector_cycles = cost.vector_work();
  (has_bias ? finishing : last) = cost.cycles_of(pass);
}

}  // namespace npe::detail::ops
