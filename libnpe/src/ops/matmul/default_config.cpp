// ttnn's automatic choice of a matmul's config, as of its release 0.81.

#include <numeric>

#include "ops/matmul/config.hpp"

namespace npe::detail::ops {
namespace {

// An output with one side more than this many times the other is cut along that side only.
constexpr std::int64_t kNarrowRatio = 8;

class ConfigChooser {
 public:
  ConfigChooser(const Launch& op, Core grid)
      : op_(op), a_(op.inputs[0]), grid_(grid), each_(op, false), fused_(op, true) {}

  MatmulConfig minimal() const {
    const Block block{op_.register_tiles(), op_.register_tiles()};
    MatmulConfig config{MatmulKind::minimal, grid_, 8, {}, block, {2, 2}};
    complete_matmul_config(op_, config);
    return config;
  }

  MatmulConfig for_interleaved() const {
    const auto is_in_dram = [](const TensorSpec& one) { return one.memory == MemoryConfig{}; };
    const bool all_in_dram =
        is_in_dram(a_) && is_in_dram(op_.inputs[1]) && is_in_dram(op_.output());
    const std::int64_t step = each_.k % 2 == 0 ? 2 : 1;
    std::int64_t side = 16;
    while (side > 1 && !fits({side, side}, 2)) side /= 2;
    const std::int64_t rows = divide_up(each_.m, side);
    const std::int64_t columns = divide_up(each_.n, side);
    const Sharding sharding = op_.output().memory.sharding;
    const MatmulConfig tile_by_tile{MatmulKind::multi_core, grid_, 1, {}, {}, {}};
    if (!all_in_dram && rows * columns > area(grid_) && sharding == Sharding::interleaved)
      return tile_by_tile;

    const bool is_thin = all_in_dram && std::min(each_.m, each_.n) == 1;
    const bool is_1d = sharding == Sharding::interleaved && (is_narrow(each_) || is_thin);
    const bool spans = rows * columns > 1 && rows <= grid_.row && columns <= grid_.column;
    if ((spans && rows == 1) || (is_1d && each_.n > each_.m) || sharding == Sharding::width)
      return one_d(each_, true, step, sharding != Sharding::interleaved);
    if ((spans && columns == 1) || is_1d || sharding == Sharding::height)
      return one_d(each_, false, step, sharding != Sharding::interleaved);
    if (all_in_dram) {
      const std::int64_t depth = each_.k % grid_.column == 0 ? each_.k / grid_.column : 1;
      return blocked(
          {MatmulKind::two_d, grid_, depth, per_core_2d(each_), {}, {}, false, false, false}, true);
    }
    if (!spans && sharding != Sharding::block) return tile_by_tile;
    return {MatmulKind::two_d,
            grid_,
            step,
            {side, side},
            {side, side},
            {side == 2 ? 2 : 1, std::min<std::int64_t>(2, side)},
            false,
            false,
            false};
  }

  MatmulConfig for_core_grid() const {
    if (a_.is_in_shards_of_l1()) return for_sharded(true);
    if (op_.inputs[1].batches() > 1) {
      const Block whole{each_.m, each_.n};
      if (!fits(whole, 1)) return for_interleaved();
      return {MatmulKind::reuse, grid_, 1, whole, whole, largest_subblock(whole, op_, false)};
    }
    if (is_narrow(fused_) || std::min({each_.m, each_.k, each_.n}) == 1)
      return one_d(fused_, fused_.m <= fused_.n, spread_step(), true);
    return blocked(
        {MatmulKind::two_d, grid_, divisors_of(each_.k, 4).front(), per_core_2d(fused_), {}, {}});
  }

  MatmulConfig for_sharded(bool has_core_grid) const {
    const Block shard{a_.shard_page_rows(), a_.shard_page_columns()};
    const std::int64_t step = std::gcd(shard.width, each_.k);
    const Core grid = a_.memory.bounds().size();
    if (op_.inputs[1].batches() > 1) {
      const Block block{shard.height, each_.n};
      return {MatmulKind::reuse, grid, step, block, block, subblock_for_shards(block)};
    }
    if (a_.memory.sharding == Sharding::block) {
      const std::int64_t columns = a_.memory.by_columns ? grid.row : grid.column;
      const Block block{shard.height, divide_up(each_.n, columns)};
      MatmulConfig config =
          blocked({MatmulKind::two_d, grid, step, block, {}, {}, false, a_.memory.by_columns});
      if (!has_core_grid) config.out_subblock = subblock_for_shards(config.out_block);
      return config;
    }
    const bool is_wide = a_.memory.sharding == Sharding::width;
    const Block block{shard.height, divide_up(each_.n, is_wide ? a_.shard_columns() : 1)};
    MatmulConfig config = blocked({MatmulKind::one_d,
                                   grid,
                                   has_core_grid ? std::gcd(step, spread_step()) : step,
                                   block,
                                   {},
                                   {},
                                   is_wide});
    if (!has_core_grid) config.out_subblock = subblock_for_shards(config.out_block);
    return config;
  }

 private:
  static bool is_narrow(const MatmulSize& size) {
    return std::max(size.m, size.n) / std::min(size.m, size.n) > kNarrowRatio;
  }
  // For a sharded output, ttnn tries only a whole row.
  Block subblock_for_shards(Block block) const {
    if (!op_.output().is_sharded()) return largest_subblock(block, op_, false);
    return {1, block.width <= op_.register_tiles() ? block.width : 1};
  }
  std::int64_t spread_step() const {
    return divisors_of(each_.k, divide_up(each_.k, area(grid_))).front();
  }
  Block per_core_2d(const MatmulSize& size) const {
    return {divide_up(size.m, grid_.row), divide_up(size.n, grid_.column)};
  }

  // ttnn's own estimate, which always counts room for partial sums.
  bool fits(Block block, std::int64_t step) const {
    std::int64_t bytes = block.tiles() * (a_.page_bytes() + tile_bytes(partial_type(op_)));
    bytes +=
        2 * step * ((block.height * a_.page_bytes()) + (block.width * op_.inputs[1].page_bytes()));
    for (const TensorSpec& input : op_.inputs) bytes += input.l1_bytes(area(op_.grid));
    return static_cast<double>(bytes) < op_.device.constants.l1_op_bytes;
  }

  MatmulConfig one_d(const MatmulSize& size, bool mcast_in0, std::int64_t step, bool fuses) const {
    const std::int64_t m = fuses ? fused_.m : size.m;
    const Block block = mcast_in0 ? Block{m, divide_up(size.n, area(grid_))}
                                  : Block{divide_up(m, area(grid_)), size.n};
    return blocked({MatmulKind::one_d, grid_, step, block, {}, {}, mcast_in0, false, fuses});
  }

  // The largest block of the output that fits, and among equals the squarest.
  std::optional<Block> largest_block(Block whole, std::int64_t step) const {
    std::optional<Block> best;
    const auto rank = [](Block one) { return std::pair(one.tiles(), -one.height - one.width); };
    for (const std::int64_t height : divisors_of(whole.height)) {
      for (const std::int64_t width : divisors_of(whole.width)) {
        if (op_.output().is_sharded() && height > 1 && width != whole.width) continue;
        if (fits({height, width}, step) && (!best || rank({height, width}) > rank(*best)))
          best = {height, width};
      }
    }
    return best;
  }

  MatmulConfig blocked(MatmulConfig config, bool may_shorten_step = false) const {
    for (const std::int64_t step : divisors_of(config.in0_block_w)) {
      const auto block = largest_block(config.per_core, step);
      if (!block && may_shorten_step) continue;
      config.in0_block_w = step;
      config.out_block = block.value_or(Block{});
      break;
    }
    config.out_subblock = largest_subblock(config.out_block, op_, op_.output().is_sharded());
    return config;
  }

  const Launch& op_;
  const TensorSpec& a_;
  Core grid_;
  MatmulSize each_;
  MatmulSize fused_;
};

}  // namespace

MatmulConfig ttnn_matmul_config(const Launch& op, std::optional<Core> core_grid) {
  const ConfigChooser chooser(op, core_grid.value_or(op.grid));
  if (op.function == "minimal_matmul") return chooser.minimal();
  if (core_grid) return chooser.for_core_grid();
  return op.inputs[0].is_in_shards_of_l1() ? chooser.for_sharded(false) : chooser.for_interleaved();
}

}  // namespace npe::detail::ops
