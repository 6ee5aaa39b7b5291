// The configs for one layout of a matmul's tensors, each with a quick estimate.

#include "ops/matmul/config_list.hpp"

#include <map>
#include <numeric>
#include <set>

#include "ops/matmul/plan.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kLongestStep = 32;
constexpr std::int64_t kLongestMinimalBlock = 16;
constexpr std::size_t kBlocksPerStep = 4;
constexpr std::size_t kKeptOfEachKind = 4;
// For the order of the candidates only: a read's round trip, and a handshake with its multicast.
constexpr double kReadLatencyCycles = 500;
constexpr double kMulticastLatencyCycles = 400;

class ConfigLister {
 public:
  ConfigLister(const DeviceOp& op, const kernels::SpreadTraffic& traffic)
      : op_(op),
        traffic_(traffic),
        asked_(op.output().memory),
        cost_(op_, op.target.data().costs),
        size_(op, true),
        dram_rate_(op.device.constants.dram_bytes_per_cycle *
                   as_real(std::ssize(op.device.dram_banks()))) {}

  void list(MatmulKind kind) {
    const Core grid = op_.grid;
    if (kind == MatmulKind::minimal) list_minimal();
    if (kind == MatmulKind::dram_sharded) list_dram_sharded();
    if (kind == MatmulKind::reuse) list_reuse();
    if (kind == MatmulKind::two_d) {
      for (const bool transposes : {false, true}) list_2d(transposes);
    }
    if (kind != MatmulKind::one_d) return;
    for (const std::int64_t n : sides(size_.n, area(grid)))
      add_blocks({kind, grid, 1, {size_.m, n}, {}, {}, true});
    for (const std::int64_t m : heights(size_.m, area(grid)))
      add_blocks({kind, grid, 1, {m, size_.n}, {}, {}});
  }

  // The best of each kind, and then the best of those that need half as much of L1 as any before.
  std::vector<WeighedConfig> best() && {
    std::ranges::stable_sort(found_, {}, &WeighedConfig::likely_cycles);
    std::vector<WeighedConfig> kept;
    std::map<std::tuple<MatmulKind, bool, bool>, std::size_t> counts;
    std::int64_t least_bytes = INT64_MAX;
    for (WeighedConfig& one : found_) {
      const MatmulConfig& config = one.config;
      std::size_t& count = counts[{config.kind, config.mcast_in0, config.transpose_mcast}];
      const bool is_near = count < kKeptOfEachKind &&
                           (kept.empty() || one.likely_cycles < 1.5 * kept[0].likely_cycles);
      const bool is_lean = 2 * one.buffer_bytes <= least_bytes && least_bytes > kLeanBytes;
      if ((!is_near && !is_lean) || !is_taken(one)) continue;
      ++count;
      least_bytes = std::min(least_bytes, one.buffer_bytes);
      kept.push_back(one);
    }
    return kept;
  }

 private:
  static constexpr std::int64_t kLeanBytes = 200'000;

  // The least that covers, and roundings of it that have better divisors.
  static std::set<std::int64_t> sides(std::int64_t tiles, std::int64_t cores) {
    std::set<std::int64_t> found;
    for (const std::int64_t step : {1, 2, 4})
      found.insert(std::min(tiles, round_up(divide_up(tiles, cores), step)));
    return found;
  }
  std::set<std::int64_t> heights(std::int64_t tiles, std::int64_t cores) const {
    if (op_.inputs[0].is_in_shards_of_l1()) return {op_.inputs[0].shard_page_rows()};
    return sides(tiles, cores);
  }

  // A block-sharded first input names the cores.
  void list_2d(bool transposes) {
    const TensorSpec& a = op_.inputs[0];
    const Core grid = a.is_in_shards_of_l1() ? a.memory.bounds().size() : op_.grid;
    for (const std::int64_t m : heights(size_.m, transposes ? grid.column : grid.row)) {
      for (const std::int64_t n : sides(size_.n, transposes ? grid.row : grid.column))
        add_blocks({MatmulKind::two_d, grid, 1, {m, n}, {}, {}, false, transposes});
    }
  }

  void list_reuse() {
    if (op_.inputs[1].batches() == 1 || (op_.output().is_sharded() && !op_.inputs[0].is_sharded()))
      return;
    const std::vector<std::int64_t> whole = divisors_of(size_.m);
    for (const std::int64_t m :
         op_.inputs[0].is_sharded() ? heights(0, 1) : std::set(whole.begin(), whole.end()))
      add_blocks({MatmulKind::reuse, op_.grid, 1, {m, size_.n}, {}, {}});
  }

  // Its blocks need not divide a core's part, but none gains by being larger than that.
  void list_minimal() {
    MatmulConfig config{MatmulKind::minimal, op_.grid, 1, {}, {}, {}};
    complete_matmul_config(op_, config);
    for (const std::int64_t most : {kLongestMinimalBlock / 2, kLongestMinimalBlock}) {
      MatmulConfig cut = config;
      cut.per_core = {std::min(config.per_core.height, most),
                      std::min(config.per_core.width, most)};
      if (most < kLongestMinimalBlock ||
          2 * std::max(cut.per_core.height, cut.per_core.width) > most)
        add_blocks(cut);
    }
  }

  // The cores beside the banks compute, and `per_core` only says where they leave the output.
  void list_dram_sharded() {
    const TensorSpec& a = op_.inputs[0];
    if (!a.is_in_shards_of_l1() || !op_.inputs[1].is_sharded()) return;
    const std::int64_t width = asked_.shard_width > 0 ? asked_.shard_width / kTileSide
                                                      : divide_up(size_.n, a.memory.core_count());
    for (const std::int64_t workers : {1, 2, 3}) {
      MatmulConfig config{MatmulKind::dram_sharded, op_.grid, 1, {1, width}, {}, {}};
      config.workers_per_bank = workers;
      config.out_block = {1, divide_up(op_.inputs[1].shard_page_columns(), workers)};
      for (const std::int64_t step : steps_for(config)) {
        config.in0_block_w = step;
        add(config);
      }
    }
  }

  bool suits_shards(const MatmulConfig& config) const {
    const Sharding along = config.mcast_in0 ? Sharding::width : Sharding::height;
    const Sharding wanted = config.kind == MatmulKind::two_d ? Sharding::block : along;
    const auto suits = [&](const MemoryConfig& memory) {
      return memory.sharding == Sharding::interleaved ||
             (memory.sharding == wanted && memory.by_columns == config.transpose_mcast);
    };
    return suits(op_.inputs[0].memory) && suits(asked_);
  }

  std::vector<std::int64_t> steps_for(const MatmulConfig& config) const {
    const TensorSpec& a = op_.inputs[0];
    if (!a.is_in_shards_of_l1()) return divisors_of(a.page_columns(), kLongestStep);
    if (config.kind == MatmulKind::reuse) return {a.shard_page_columns()};
    return divisors_of(std::gcd(a.shard_page_columns(), size_.k), kLongestStep);
  }

  void add_blocks(MatmulConfig config) {
    config.fuse_batch = op_.inputs[1].batches() == 1;
    if (!suits_shards(config) || gives_wrong_values(op_, config)) return;
    std::vector<Block> blocks;
    for (const std::int64_t height : divisors_of(config.per_core.height)) {
      for (const std::int64_t width : divisors_of(config.per_core.width)) {
        if (is_in_order({height, width}, config)) blocks.push_back({height, width});
      }
    }
    std::ranges::stable_sort(
        blocks, {}, [](Block one) { return std::pair(-one.tiles(), one.height + one.width); });
    if (config.kind == MatmulKind::reuse) blocks.resize(1);
    for (const std::int64_t step : steps_for(config)) {
      config.in0_block_w = step;
      std::size_t added = 0;
      for (auto block = blocks.begin(); block != blocks.end() && added < kBlocksPerStep; ++block) {
        config.out_block = *block;
        added += add(config) ? 1 : 0;
      }
    }
  }

  bool is_in_order(Block part, const MatmulConfig& config) const {
    return !op_.output().is_sharded() || part.height == 1 || part.width == config.per_core.width;
  }

  // For one tile of the output: a step, and what the last step adds to that.
  std::pair<double, double> tile_cycles(const MatmulConfig& config) {
    const Block subblock = config.out_subblock;
    const auto [known, is_new] =
        tile_cycles_.try_emplace({config.in0_block_w, subblock.height, subblock.width});
    if (is_new) {
      const SubblockCycles cycles(op_, config, cost_);
      const double tiles = as_real(subblock.tiles());
      known->second = {cycles.middle / tiles,
                       (cycles.last + cycles.finishing - cycles.middle) / tiles};
    }
    return known->second;
  }

  Block best_subblock(MatmulConfig config) {
    // A subblock of `reuse` lies within one batch.
    const std::int64_t rows = config.kind == MatmulKind::reuse
                                  ? std::gcd(config.out_block.height, size_.m)
                                  : config.out_block.height;
    Block best;
    double least = HUGE_VAL;
    for (const std::int64_t height : divisors_of(rows, op_.register_tiles())) {
      config.out_subblock = {
          height, divisors_of(config.out_block.width, op_.register_tiles() / height).front()};
      if (is_in_order(config.out_subblock, config) && tile_cycles(config).first < least)
        std::tie(best, least) = std::pair(config.out_subblock, tile_cycles(config).first);
    }
    return best;
  }

  bool add(MatmulConfig config) {
    op_.outputs[0].memory = asked_;
    shard_output_as_computed(op_, config);
    const std::int64_t buffer_bytes = matmul_buffer_bytes(op_, config);
    if (as_real(buffer_bytes + op_.l1_tensor_bytes()) > op_.device.constants.l1_op_bytes)
      return false;
    config.out_subblock = best_subblock(config);
    if (config.kind == MatmulKind::minimal) complete_matmul_config(op_, config);
    found_.push_back({config, likely_cycles(config), buffer_bytes, op_.output().memory});
    return true;
  }

  bool is_taken(WeighedConfig& one) {
    op_.outputs[0].memory = one.output;
    try {
      complete_matmul_config(op_, one.config);
      check_matmul_rules(op_, one.config);
    } catch (const InputError&) {
      return false;
    }
    return true;
  }

  // For each byte that every sender reads of an operand, or that every core writes: the cycles of
  // the busiest link.
  std::array<double, 3> link_cycles(const MatmulConfig& config) {
    const auto [known, is_new] =
        link_cycles_.try_emplace({config.kind, config.mcast_in0, config.transpose_mcast,
                                  config.per_core.height, config.per_core.width});
    // Each of those cores reads the bank beside it.
    if (!is_new || config.kind == MatmulKind::dram_sharded) return known->second;
    MatmulConfig planned = config;
    if (config.kind == MatmulKind::minimal) planned.kind = MatmulKind::two_d;
    const MatmulPlan plan = plan_matmul(op_, planned);
    std::array<std::vector<kernels::SpreadFlow>, 3> flows;
    for (const MatmulCore& core : plan.cores) {
      const Noc other = core.in0_noc == Noc::noc0 ? Noc::noc1 : Noc::noc0;
      for (const std::size_t i : {0, 1, 2}) {
        const TensorSpec& tensor =
            i < 2 ? static_cast<const TensorSpec&>(op_.inputs[i]) : op_.output();
        if (core.computes && (i == 2 || plan.feeds[core.feeds[i]].senders.front() == core.core))
          flows[i].push_back({traffic_.tile_of(core.core), i == 0 ? core.in0_noc : other, i < 2,
                              tensor.memory.is_l1, 1});
      }
    }
    std::ranges::transform(flows, known->second.begin(),
                           [&](const auto& own) { return traffic_.busiest_link_cycles(own); });
    return known->second;
  }

  // Cycles for `cores` to move this many bytes each, to or from an interleaved tensor.
  double moving_cycles(const TensorSpec& tensor, double cores, double bytes,
                       double link_cycles) const {
    return bytes * std::max({1 / op_.device.constants.flit_bytes, link_cycles,
                             tensor.memory.is_l1 ? 0 : cores / dram_rate_});
  }

  // A step takes as long as its slowest stage. Each round then ends with the output's writes.
  double likely_cycles(const MatmulConfig& config) {
    const bool reads_banks = config.kind == MatmulKind::dram_sharded;
    const bool is_apart = config.kind == MatmulKind::reuse;
    const Block block = config.out_block;
    const Block part = reads_banks ? block : config.per_core;
    const double rows = as_real(size_.batches * size_.m) / as_real(part.height);
    const std::array senders{as_real(divide_up(size_.m, part.height)),
                             as_real(divide_up(size_.n, part.width))};
    const double cores =
        is_apart ? std::min(as_real(area(config.grid)), rows) : senders[0] * senders[1];
    // The last blocks of a minimal_matmul may be short.
    const double rounds = is_apart ? std::ceil(rows / cores)
                                   : as_real(size_.batches * part.tiles()) / as_real(block.tiles());
    const std::array<double, 3> links = link_cycles(config);
    double dram_cycles = 0;
    double feed_cycles = 0;
    for (const std::size_t i : {0, 1}) {
      const TensorSpec& input = op_.inputs[i];
      const double bytes =
          as_real((i == 0 ? block.height : block.width) * config.in0_block_w * input.page_bytes());
      const double count = is_apart ? cores : senders[i];
      const double latency = reads_banks ? 0 : kReadLatencyCycles;
      const double reading =
          input.is_in_shards_of_l1() ? 0 : latency + moving_cycles(input, count, bytes, links[i]);
      const double sending =
          count < cores ? kMulticastLatencyCycles + (bytes / op_.device.constants.flit_bytes) : 0;
      feed_cycles = std::max(feed_cycles, reading + sending);
      dram_cycles += input.memory.is_l1 ? 0 : count * bytes / dram_rate_;
    }
    const auto [each_step, last_step] = tile_cycles(with_padded_subblocks(op_, config));
    const double tiles = as_real(block.tiles());
    const double computing = (tiles * each_step) + cost_("matmul.block");
    const TensorSpec& output = op_.output();
    const double writing =
        output.is_sharded()
            ? 0
            : moving_cycles(output, cores, tiles * as_real(output.page_bytes()), links[2]);
    const double steps = as_real(divide_up(size_.k, config.in0_block_w));
    // That one also writes a block while it computes the next.
    if (config.kind == MatmulKind::minimal) {
      return cost_("matmul.launch") + feed_cycles + writing +
             (rounds *
              ((steps * std::max({computing, feed_cycles, dram_cycles + (writing / steps)})) +
               (tiles * last_step)));
    }
    return cost_("matmul.launch") +
           (rounds * (((steps - 1) * std::max({computing, feed_cycles, dram_cycles})) +
                      std::max(feed_cycles, dram_cycles) +
                      std::max(computing + (tiles * last_step), writing)));
  }

  DeviceOp op_;
  const kernels::SpreadTraffic& traffic_;
  MemoryConfig asked_;
  kernels::OpCosts cost_;
  MatmulSize size_;
  double dram_rate_;
  std::map<std::array<std::int64_t, 3>, std::pair<double, double>> tile_cycles_;
  std::map<std::tuple<MatmulKind, bool, bool, std::int64_t, std::int64_t>, std::array<double, 3>>
      link_cycles_;
  std::vector<WeighedConfig> found_;
};

}  // namespace

std::vector<WeighedConfig> likely_configs(const DeviceOp& op, std::span<const MatmulKind> kinds,
                                          const kernels::SpreadTraffic& traffic) {
  ConfigLister lister(op, traffic);
  for (const MatmulKind kind : kinds) lister.list(kind);
  return std::move(lister).best();
}

}  // namespace npe::detail::ops
