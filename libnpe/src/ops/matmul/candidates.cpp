// The configs that the tuner may try, each with a bound and a quick estimate.

#include <numeric>
#include <set>

#include "ops/change.hpp"
#include "ops/matmul/plan.hpp"
#include "support/fields.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kLongestStep = 32;
constexpr std::int64_t kLongestMinimalBlock = 8;
constexpr std::size_t kBlocksPerStep = 4;
// For the order of the candidates only: a read's round trip, and a handshake with its multicast.
constexpr double kReadLatencyCycles = 500;
constexpr double kMulticastLatencyCycles = 400;

// Lists the configs for one choice of memory layouts.
class ConfigLister {
 public:
  ConfigLister(const DeviceOp& op, const MatmulConfig& own, std::optional<std::string> memory,
               std::vector<Candidate>& found)
      : op_(op),
        own_(own),
        cost_(op_, op.target.data().costs),
        memory_(std::move(memory)),
        keeps_fidelity_(op.call.settings.fidelity.has_value()),
        found_(found) {
    if (!memory_) return;
    op_.inputs[0].memory = op_.outputs[0].memory = memory_named(*memory_);
    op_.call.outputs[0].memory = op_.output().memory;
    op_.inputs[0].complete(op_.grid);
    tensor::drop_idle_cores(op_.inputs[0]);
  }

  void list() {
    const MatmulSize size(op_, true);
    const Core grid = op_.grid;
    if (op_.function == "minimal_matmul") {
      // Its blocks need not divide a core's part, but none gains by being larger than that.
      const Block part = own_.per_core;
      const Block most{std::min(part.height, kLongestMinimalBlock),
                       std::min(part.width, kLongestMinimalBlock)};
      return add_blocks({MatmulKind::minimal, own_.grid, 1, most, {}, {}});
    }
    if (own_.kind == MatmulKind::dram_sharded) return add_blocks(own_);
    for (const bool transposes : {false, true}) {
      for (const std::int64_t m : heights(size.m, transposes ? grid.column : grid.row)) {
        for (const std::int64_t n : sides(size.n, transposes ? grid.row : grid.column))
          add_blocks({MatmulKind::two_d, grid, 1, {m, n}, {}, {}, false, transposes});
      }
    }
    for (const std::int64_t n : sides(size.n, area(grid)))
      add_blocks({MatmulKind::one_d, grid, 1, {size.m, n}, {}, {}, true});
    for (const std::int64_t m : heights(size.m, area(grid)))
      add_blocks({MatmulKind::one_d, grid, 1, {m, size.n}, {}, {}});
    if (op_.inputs[1].batches() == 1) return;
    for (const std::int64_t m : op_.inputs[0].is_sharded() ? heights(0, 1) : divisors_of(size.m))
      add_blocks({MatmulKind::reuse, grid, 1, {m, size.n}, {}, {}});
  }

 private:
  // The least that covers, and roundings of it that have better divisors.
  static std::set<std::int64_t> sides(std::int64_t tiles, std::int64_t cores) {
    std::set<std::int64_t> found;
    for (const std::int64_t step : {1, 2, 4})
      found.insert(std::min(tiles, round_up(divide_up(tiles, cores), step)));
    return found;
  }
  std::vector<std::int64_t> heights(std::int64_t tiles, std::int64_t cores) const {
    if (op_.inputs[0].is_in_shards_of_l1()) return {op_.inputs[0].shard_page_rows()};
    const std::set<std::int64_t> found = sides(tiles, cores);
    return {found.begin(), found.end()};
  }

  bool suits_shards(const MatmulConfig& config) const {
    const Sharding along = config.mcast_in0 ? Sharding::width : Sharding::height;
    const Sharding wanted = config.kind == MatmulKind::two_d ? Sharding::block : along;
    const auto suits = [&](const TensorSpec& tensor) {
      return !tensor.is_sharded() || (tensor.memory.sharding == wanted &&
                                      tensor.memory.by_columns == config.transpose_mcast);
    };
    return config.kind == MatmulKind::dram_sharded || (suits(op_.inputs[0]) && suits(op_.output()));
  }

  std::vector<std::int64_t> steps_for(const MatmulConfig& config) const {
    const TensorSpec& a = op_.inputs[0];
    if (!a.is_in_shards_of_l1()) return divisors_of(a.page_columns(), kLongestStep);
    if (config.kind == MatmulKind::reuse) return {a.shard_page_columns()};
    return divisors_of(a.shard_page_columns(), kLongestStep);
  }

  void add_blocks(MatmulConfig config) {
    config.fuse_batch = op_.inputs[1].batches() == 1;
    if (!suits_shards(config) || gives_wrong_values(op_, config)) return;
    std::vector<Block> blocks;
    for (const std::int64_t height : divisors_of(config.per_core.height)) {
      for (const std::int64_t width : divisors_of(config.per_core.width))
        blocks.push_back({height, width});
    }
    std::ranges::stable_sort(
        blocks, {}, [](Block one) { return std::pair(-one.tiles(), one.height + one.width); });
    if (config.kind == MatmulKind::reuse || config.kind == MatmulKind::dram_sharded)
      blocks.resize(1);
    for (const std::int64_t step : steps_for(config)) {
      config.in0_block_w = step;
      std::size_t added = 0;
      for (auto block = blocks.begin(); block != blocks.end() && added < kBlocksPerStep; ++block) {
        config.out_block = *block;
        added += add(config) ? 1 : 0;
      }
    }
  }

  double tile_cycles(const MatmulConfig& config) {
    return SubblockCycles(op_, config, cost_).middle / as_real(config.out_subblock.tiles());
  }

  bool add(MatmulConfig config) {
    shard_output_as_computed(op_, config);
    if (as_real(matmul_buffer_bytes(op_, config) + op_.l1_tensor_bytes()) >
        op_.device.constants.l1_op_bytes)
      return false;
    config.out_subblock = {};
    // A subblock of `reuse` lies within one batch.
    const std::int64_t rows = config.kind == MatmulKind::reuse
                                  ? std::gcd(config.out_block.height, MatmulSize(op_, false).m)
                                  : config.out_block.height;
    for (const std::int64_t height : divisors_of(rows, op_.register_tiles())) {
      MatmulConfig rival = config;
      rival.out_subblock = {
          height, divisors_of(config.out_block.width, op_.register_tiles() / height).front()};
      const bool is_in_order = height == 1 || rival.out_subblock.width == config.per_core.width;
      if ((is_in_order || !op_.output().is_sharded()) && tile_cycles(rival) < tile_cycles(config))
        config = rival;
    }
    try {
      complete_matmul_config(op_, config);
      check_matmul_rules(op_, config);
    } catch (const InputError&) {
      return false;
    }
    Candidate& candidate = found_.emplace_back(weigh(config));
    if (memory_) candidate.change.tensors = {"0", "out"};
    candidate.change.memory = memory_;
    // A config alone would lower the fidelity that ttnn chooses.
    if (!keeps_fidelity_) candidate.change.fidelity = name_of(op_.fidelity);
    return true;
  }

  // A step takes as long as its slowest stage. Each round then ends with the output's writes.
  Candidate weigh(const MatmulConfig& config) {
    const device::Constants& constants = op_.device.constants;
    const MatmulSize size(op_, config.fuse_batch);
    const Block block = config.out_block;
    const double rows = as_real(divide_up(size.m, config.per_core.height));
    const double columns = as_real(divide_up(size.n, config.per_core.width));
    const bool is_apart = config.kind == MatmulKind::reuse;
    const double cores = is_apart
                             ? std::min(as_real(area(config.grid)), as_real(size.batches) * rows)
                             : rows * columns;
    const double rounds = std::ceil(as_real(size.batches * config.per_core.tiles()) /
                                    as_real(block.tiles()) * rows * columns / cores);
    const double steps = as_real(divide_up(size.k, config.in0_block_w));
    const double dram_rate =
        constants.dram_bytes_per_cycle * as_real(std::ssize(op_.device.dram_banks()));

    double dram_cycles = 0;
    double feed_cycles = 0;
    for (const std::size_t i : {0, 1}) {
      const TensorSpec& input = op_.inputs[i];
      const double bytes =
          as_real((i == 0 ? block.height : block.width) * config.in0_block_w * input.page_bytes());
      const double senders = is_apart ? cores : std::array{rows, columns}[i];
      const double own_dram_cycles = input.memory.is_l1 ? 0 : senders * bytes / dram_rate;
      const double port_cycles = bytes / constants.flit_bytes;
      const double reading = input.is_in_shards_of_l1()
                                 ? 0
                                 : kReadLatencyCycles + std::max(port_cycles, own_dram_cycles);
      feed_cycles = std::max(
          feed_cycles, reading + (senders < cores ? kMulticastLatencyCycles + port_cycles : 0));
      dram_cycles += own_dram_cycles;
    }
    const double computing = (as_real(block.tiles()) * tile_cycles(config)) + cost_("matmul.block");
    const double writing =
        op_.output().is_sharded()
            ? 0
            : cores * as_real(block.tiles() * op_.output().page_bytes()) / dram_rate;
    const double step = std::max({computing, feed_cycles, dram_cycles});
    return {change_to(config),
            rounds * steps * as_real(block.tiles()) * SubblockCycles(op_, config, cost_).first /
                as_real(config.out_subblock.tiles()),
            rounds * (((steps - 1) * step) + feed_cycles + std::max(computing, writing))};
  }

  DeviceOp op_;
  const MatmulConfig& own_;
  kernels::OpCosts cost_;
  std::optional<std::string> memory_;
  bool keeps_fidelity_;
  std::vector<Candidate>& found_;
};

}  // namespace

std::vector<Candidate> matmul_candidates(const DeviceOp& op, const MatmulConfig& own,
                                         bool change_layouts) {
  std::vector<Candidate> found;
  ConfigLister(op, own, std::nullopt, found).list();
  if (change_layouts && own.kind != MatmulKind::dram_sharded) {
    ConfigLister(op, own, "l1", found).list();
    for (const char* memory : {"height", "width", "block"}) {
      if (own.kind != MatmulKind::minimal) ConfigLister(op, own, memory, found).list();
    }
  }
  std::ranges::stable_sort(found, {}, &Candidate::likely_cycles);
  return found;
}

}  // namespace npe::detail::ops
