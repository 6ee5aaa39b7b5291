// ttnn's automatic choice of a matmul's config. benchmarks/against_ttnn.py compares the two.

#include <map>
#include <numeric>

#include "ops/matmul/config.hpp"

namespace npe::detail::ops {
namespace {

// An output with one side more than this many times the other is cut along that side only.
constexpr std::int64_t kNarrowRatio = 8;
constexpr std::int64_t kLargestSquareSide = 16;
constexpr std::int64_t kMinimalBlockSide = 8;
constexpr std::int64_t kMostSubblockTiles = 8;
// Before it, more matmuls in DRAM were 1D, a 2D one kept its step before its block, and a core grid
// counted for a sharded input too.
constexpr int kMostly2dRelease = 81;

enum class Leaning : std::uint8_t { tall, wide };

class ConfigChooser {
 public:
  ConfigChooser(const DeviceOp& op, Core grid, bool counts_bias)
      : op_(op),
        a_(op.inputs[0]),
        grid_(grid),
        each_(op, false),
        fused_(op, true),
        bias_bytes_(counts_bias && op.inputs.size() > 2 ? op.inputs[2].page_bytes() : 0),
        is_older_(op.target.data().release < kMostly2dRelease) {}

  MatmulConfig minimal() const {
    const std::int64_t side = is_older_ ? op_.register_tiles() : kMinimalBlockSide;
    Block subblock{2, 2};
    if (!is_older_ && !op_.fp32_dest_acc)
      (fused_.n >= fused_.m ? subblock.width : subblock.height) = 4;
    MatmulConfig config{MatmulKind::minimal, grid_, kMinimalBlockSide, {}, {side, side}, subblock};
    complete_matmul_config(op_, config);
    return config;
  }

  MatmulConfig for_interleaved() const {
    if (a_.batches() < op_.inputs[1].batches()) return by_batches_1d(false);
    const bool in_dram = is_all_in_dram(op_);
    const Sharding sharding = op_.output().memory.sharding;
    std::int64_t side = kLargestSquareSide;
    while (side > 1 && !fits({side, side}, 2)) side /= 2;
    const Block squares{divide_up(each_.m, side), divide_up(each_.n, side)};
    const bool has_odd_step =
        squares.tiles() == 1 && each_.k % 2 != 0 && !op_.output().is_sharded();
    if (!in_dram && (squares.tiles() > area(grid_) || has_odd_step)) return tile_by_tile();

    const bool spans = (is_older_ || !in_dram) && squares.tiles() > 1 &&
                       squares.height <= grid_.row && squares.width <= grid_.column;
    const bool is_thin = in_dram && std::min(each_.m, each_.n) == 1;
    const bool is_1d = sharding == Sharding::interleaved && (is_narrow(each_) || is_thin);
    if ((spans ? squares.height == 1 : sharding == Sharding::width) || (is_1d && each_.n > each_.m))
      return by_batches_1d(true);
    if ((spans ? squares.width == 1 : sharding == Sharding::height) || is_1d)
      return by_batches_1d(false);
    if (in_dram) return dram_2d();
    return spans || sharding == Sharding::block ? in_squares(side) : tile_by_tile();
  }

  MatmulConfig for_core_grid() const {
    if (op_.inputs[1].batches() > 1) {
      const Block whole{each_.m, each_.n};
      if (!fits(whole, 1)) return for_interleaved();
      return {MatmulKind::reuse, grid_, 1, whole, whole, subblock_of(whole, Leaning::wide)};
    }
    if (!is_narrow(fused_) && std::min({each_.m, each_.k, each_.n}) > 1)
      return fused_2d(per_core_2d(fused_), divisors_of(each_.k, 4).front());
    const bool mcast_in0 = fused_.m <= fused_.n;
    return blocked({MatmulKind::one_d,
                    grid_,
                    spread_step(),
                    per_core_1d(fused_, grid_, mcast_in0),
                    {},
                    {},
                    mcast_in0},
                   Leaning::wide);
  }

  MatmulConfig for_sharded(bool has_core_grid) const {
    const Block shard{a_.shard_page_rows(), a_.shard_page_columns()};
    const std::int64_t step = std::gcd(shard.width, each_.k);
    const Core grid = a_.memory.bounds().size();
    if (op_.inputs[1].batches() > 1) {
      const Block block{shard.height, each_.n};
      return {MatmulKind::reuse, grid, shard.width, block, block, subblock_for_shards(block)};
    }
    MatmulConfig config{MatmulKind::one_d, grid, step, {shard.height, each_.n}, {}, {}};
    if (a_.memory.sharding == Sharding::width) {
      config.mcast_in0 = true;
      config.per_core.width = divide_up(each_.n, a_.memory.core_count());
    } else if (a_.memory.sharding == Sharding::block) {
      if (std::min(grid.column, grid.row) == 1)
        return fused_2d({shard.height, std::max<std::int64_t>(1, each_.n * shard.width / each_.k)},
                        step);
      const std::int64_t columns = a_.memory.by_columns ? grid.row : grid.column;
      config.kind = MatmulKind::two_d;
      config.transpose_mcast = a_.memory.by_columns;
      config.per_core.width = divide_up(each_.n, columns);
      if (columns != each_.k / shard.width) config.in0_block_w = 1;
    }
    const bool spreads = is_older_ && has_core_grid;
    if (spreads && config.kind == MatmulKind::one_d)
      config.in0_block_w = std::gcd(step, spread_step());
    const bool in_whole_rows = op_.output().is_sharded();
    config.out_block = largest_block(config.per_core, config.in0_block_w, in_whole_rows);
    config.out_subblock = spreads ? subblock_of(config.out_block, Leaning::wide, in_whole_rows)
                                  : subblock_for_shards(config.out_block);
    return config;
  }

 private:
  static bool is_narrow(const MatmulSize& size) {
    return std::max(size.m, size.n) / std::min(size.m, size.n) > kNarrowRatio;
  }
  static Block per_core_1d(const MatmulSize& size, Core grid, bool mcast_in0) {
    return mcast_in0 ? Block{size.m, divide_up(size.n, area(grid))}
                     : Block{divide_up(size.m, area(grid)), size.n};
  }
  Block per_core_2d(const MatmulSize& size) const {
    return {divide_up(size.m, grid_.row), divide_up(size.n, grid_.column)};
  }
  std::int64_t short_step() const { return each_.k % 2 == 0 ? 2 : 1; }
  std::int64_t spread_step() const {
    return divisors_of(each_.k, divide_up(each_.k, area(grid_))).front();
  }
  std::int64_t subblock_tiles() const { return kMostSubblockTiles / (op_.fp32_dest_acc ? 2 : 1); }

  MatmulConfig tile_by_tile() const { return {MatmulKind::multi_core, op_.grid, 1, {}, {}, {}}; }

  // It takes the whole device, even from a caller who gave a core grid.
  MatmulConfig by_batches_1d(bool mcast_in0) const {
    const Block part = per_core_1d(each_, op_.grid, mcast_in0);
    return blocked(
        {MatmulKind::one_d, op_.grid, short_step(), part, {}, {}, mcast_in0, false, false},
        Leaning::tall);
  }

  MatmulConfig in_squares(std::int64_t side) const {
    const Block part{std::min(side, each_.m), std::min(side, each_.n)};
    const Block subblock =
        is_older_ ? Block{1, std::gcd(part.width, 2)} : subblock_of(part, Leaning::tall, true);
    const bool fuses = op_.output().is_sharded() && op_.inputs[1].batches() == 1;
    return {MatmulKind::two_d, grid_, short_step(), part, part, subblock, false, false, fuses};
  }

  MatmulConfig dram_2d() const {
    const std::int64_t depth = each_.k % grid_.column == 0 ? each_.k / grid_.column : 1;
    MatmulConfig config{
        MatmulKind::two_d, grid_, 1, per_core_2d(each_), {}, {}, false, false, false};
    const Block wanted = is_older_ ? Block{} : largest_block(config.per_core, 1);
    for (const std::int64_t step : divisors_of(depth)) {
      config.in0_block_w = step;
      if (fits(wanted, step)) break;
    }
    return blocked(config, Leaning::tall);
  }

  MatmulConfig fused_2d(Block part, std::int64_t step) const {
    const bool transposes = a_.is_sharded() && a_.memory.by_columns;
    MatmulConfig config =
        blocked({MatmulKind::two_d, grid_, step, part, {}, {}, false, transposes}, Leaning::wide);
    if (config.out_subblock.width != part.width) config.out_subblock.height = 1;
    return config;
  }

  // The largest that divides the block. Among equals the squarest, and then the one that leans.
  Block subblock_of(Block block, Leaning leaning, bool in_whole_rows = false) const {
    const auto rank = [&](Block one) {
      return std::tuple(one.tiles(), -one.height - one.width,
                        leaning == Leaning::tall ? one.height : one.width);
    };
    Block best;
    for (const std::int64_t height : divisors_of(block.height, subblock_tiles())) {
      const Block next{height, divisors_of(block.width, subblock_tiles() / height).front()};
      const bool is_in_order = !in_whole_rows || height == 1 || next.width == block.width;
      if (is_in_order && rank(next) > rank(best)) best = next;
    }
    return best;
  }

  // For a sharded output, ttnn tries only a whole row.
  Block subblock_for_shards(Block block) const {
    if (!op_.output().is_sharded()) return subblock_of(block, Leaning::tall);
    return {1, block.width <= subblock_tiles() ? block.width : 1};
  }

  // ttnn's own estimate. It takes the output's tiles to be as large as the first input's.
  bool fits(Block block, std::int64_t step) const {
    const std::int64_t partial_bytes =
        std::max(tile_bytes(op_.fp32_dest_acc ? DataType::float32 : DataType::bfloat16),
                 op_.output().page_bytes());
    const std::int64_t a_columns = (2 * step) + (a_.is_sharded() ? a_.shard_page_columns() : 0);
    std::int64_t bytes = (block.tiles() * (a_.page_bytes() + partial_bytes)) +
                         (block.height * a_columns * a_.page_bytes()) +
                         (block.width * ((2 * step * op_.inputs[1].page_bytes()) + bias_bytes_));
    for (const TensorSpec& input : op_.inputs) bytes += input.l1_bytes(area(op_.grid));
    return as_real(bytes) < op_.device.constants.l1_op_bytes;
  }

  // The largest that fits. Of those with as many tiles, ttnn tries only the squarest, and of two
  // such the later: it lists the whole height, a height of 1, and then the others from the largest
  // down.
  Block largest_block(Block whole, std::int64_t step, bool in_whole_rows = false) const {
    const auto rank = [&](Block one) {
      const std::int64_t turn = one.height == 1 ? 1 : 1 + (whole.height / one.height);
      return std::pair(-one.height - one.width, one.height == whole.height ? 0 : turn);
    };
    std::map<std::int64_t, Block, std::greater<>> by_tiles;
    for (const std::int64_t height : divisors_of(whole.height)) {
      for (const std::int64_t width : divisors_of(whole.width)) {
        if (in_whole_rows && height > 1 && width != whole.width) continue;
        const Block next{height, width};
        Block& kept = by_tiles.try_emplace(next.tiles(), next).first->second;
        kept = std::ranges::max(kept, next, {}, rank);
      }
    }
    for (const auto& [tiles, block] : by_tiles) {
      if (fits(block, step)) return block;
    }
    return {};
  }

  MatmulConfig blocked(MatmulConfig config, Leaning leaning) const {
    config.out_block = largest_block(config.per_core, config.in0_block_w);
    config.out_subblock = subblock_of(config.out_block, leaning);
    return config;
  }

  const Launch& op_;
  const TensorSpec& a_;
  Core grid_;
  MatmulSize each_;
  MatmulSize fused_;
  std::int64_t bias_bytes_;
  bool is_older_;
};

}  // namespace

bool is_all_in_dram(const Launch& op) {
  return op.inputs[0].memory == MemoryConfig{} && op.inputs[1].memory == MemoryConfig{} &&
         op.output().memory == MemoryConfig{};
}

MatmulConfig ttnn_matmul_config(const DeviceOp& op, std::optional<Core> core_grid,
                                bool fuses_bias) {
  // ttnn passes over a grid that the device lacks.
  const bool takes_grid = core_grid && is_within(*core_grid, op.widest_grid());
  const ConfigChooser chooser(op, takes_grid ? *core_grid : op.grid, fuses_bias);
  if (op.function == "minimal_matmul") return chooser.minimal();
  if (op.inputs[0].is_in_shards_of_l1()) return chooser.for_sharded(core_grid.has_value());
  return core_grid ? chooser.for_core_grid() : chooser.for_interleaved();
}

}  // namespace npe::detail::ops
