#include "ops/matmul/config.hpp"

#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

void require_divides(std::string_view part_name, Block part, std::string_view name, Block whole) {
  require(whole.height % part.height == 0 && whole.width % part.width == 0,
          fmt::format("{} {} x {} does not divide {} {} x {}", part_name, part.height, part.width,
                      name, whole.height, whole.width));
}

void check_coverage(const MatmulSize& size, const MatmulConfig& config) {
  const std::int64_t rows = divide_up(size.m, config.per_core.height);
  const std::int64_t columns = divide_up(size.n, config.per_core.width);
  bool is_covered = (config.mcast_in0 ? rows : columns) == 1 && rows * columns <= area(config.grid);
  if (config.kind == MatmulKind::two_d) {
    is_covered = (config.transpose_mcast ? rows : columns) <= config.grid.column &&
                 (config.transpose_mcast ? columns : rows) <= config.grid.row;
  }
  require(
      is_covered,
      fmt::format(
          "blocks of per_core_m x per_core_n = {} x {} on {} x {} cores do not "
          "cover the output's {} x {} tiles{}",
          config.per_core.height, config.per_core.width, config.grid.column, config.grid.row,
          size.m, size.n,
          config.kind == MatmulKind::two_d
              ? ""
              : "; a 1d block spans the whole height with mcast_in0, and the whole width without"));
}

void check_sharded_in0(const TensorSpec& a, const MatmulConfig& config) {
  const bool takes_turns = config.mcast_in0 || config.kind == MatmulKind::dram_sharded;
  const Sharding usual = takes_turns ? Sharding::width : Sharding::height;
  const bool takes_blocks = config.kind == MatmulKind::two_d ||
                            (config.kind == MatmulKind::reuse && a.shard_columns() == 1);
  require(a.memory.sharding == usual || (a.memory.sharding == Sharding::block && takes_blocks),
          "the first input's shards do not suit this kind: 2d takes blocks, mcast_in0 and "
          "dram_sharded take widths, and the others heights");
  require(a.shard_page_rows() == config.per_core.height,
          fmt::format("per_core_m is {}, but the first input's shards are {} tiles high",
                      config.per_core.height, a.shard_page_rows()));
  require(a.shard_page_columns() % config.in0_block_w == 0,
          fmt::format("in0_block_w {} does not divide the first input's shard width of {} "
                      "tiles",
                      config.in0_block_w, a.shard_page_columns()));
}

// Two blocks of each operand and of the output, and one of partial sums.
std::int64_t minimal_buffer_bytes(const Launch& op, const MatmulConfig& config) {
  const auto [height, width] = config.out_block;
  const std::int64_t step_bytes =
      (height * op.inputs[0].page_bytes()) + (width * op.inputs[1].page_bytes());
  const DataType partial = op.fp32_dest_acc ? DataType::float32 : DataType::bfloat16;
  return (2 * config.in0_block_w * step_bytes) +
         (height * width * ((2 * op.output().page_bytes()) + tile_bytes(partial))) +
         (op.inputs.size() > 2 ? width * op.inputs[2].page_bytes() : 0);
}

}  // namespace

MatmulSize::MatmulSize(const Launch& op, bool fuses_batch)
    : batches(fuses_batch && op.inputs[1].batches() == 1 ? 1 : op.output().batches()),
      m(op.output().page_rows() / batches),
      k(op.inputs[0].page_columns()),
      n(op.output().page_columns()) {}

Block largest_subblock(Block block, const Launch& op, bool in_whole_rows) {
  Block best;
  for (const std::int64_t height : divisors_of(block.height, op.register_tiles())) {
    const Block next{height, divisors_of(block.width, op.register_tiles() / height).front()};
    if (in_whole_rows && height > 1 && next.width != block.width) continue;
    const auto rank = [](Block one) { return std::pair(one.tiles(), -one.height - one.width); };
    if (rank(next) > rank(best)) best = next;
  }
  return best;
}

DataType partial_type(const Launch& op) {
  if (op.fp32_dest_acc) return DataType::float32;
  return op.packer_l1_acc ? DataType::bfloat16 : op.output().type;
}

std::int64_t matmul_buffer_bytes(const Launch& op, const MatmulConfig& config) {
  const TensorSpec& a = op.inputs[0];
  const TensorSpec& b = op.inputs[1];
  const MatmulSize size(op, config.fuse_batch);
  const Block block = config.out_block;
  if (config.kind == MatmulKind::minimal) return minimal_buffer_bytes(op, config);
  const std::int64_t steps = size.k / config.in0_block_w;
  const std::int64_t depth = size.batches * steps > 1 ? 2 : 1;
  const bool reads_in_place = a.is_in_shards_of_l1() && a.shard_columns() == 1 && steps == 1;
  const std::int64_t in1_depth = config.kind == MatmulKind::dram_sharded ? 3 : depth;
  std::int64_t bytes = 0;
  if (!reads_in_place) bytes += depth * block.height * config.in0_block_w * a.page_bytes();
  if (!b.is_in_shards_of_l1())
    bytes += in1_depth * block.width * config.in0_block_w * b.page_bytes();
  if (op.inputs.size() > 2) bytes += block.width * op.inputs[2].page_bytes();
  const bool writes_in_place = op.output().is_sharded() && config.kind != MatmulKind::dram_sharded;
  if (!writes_in_place) bytes += block.tiles() * op.output().page_bytes();
  // Partial sums of the output's own type lie in its buffer.
  const bool has_partials = steps > 1 || op.inputs.size() > 2;
  const bool lie_apart = partial_type(op) != op.output().type ||
                         (writes_in_place && block.height != config.per_core.height);
  return bytes + (has_partials && lie_apart ? block.tiles() * tile_bytes(partial_type(op)) : 0);
}

void complete_matmul_config(const Launch& op, MatmulConfig& config) {
  const MatmulSize size(op, config.fuse_batch && !config.is_apart());
  require(config.out_subblock.tiles() <= op.register_tiles(),
          fmt::format("out_subblock has {} tiles, and the registers hold {}",
                      config.out_subblock.tiles(), op.register_tiles()));
  if (config.kind == MatmulKind::minimal) {
    config.transpose_mcast = size.m > size.n;
    const auto [columns, rows] = config.grid;
    config.per_core = {divide_up(size.m, config.transpose_mcast ? columns : rows),
                       divide_up(size.n, config.transpose_mcast ? rows : columns)};
    return require_divides("out_subblock", config.out_subblock, "out_block", config.out_block);
  }
  require(size.k % config.in0_block_w == 0,
          fmt::format("in0_block_w {} does not divide the inner dimension's {} tiles",
                      config.in0_block_w, size.k));
  if (op.inputs[0].is_in_shards_of_l1()) check_sharded_in0(op.inputs[0], config);
  if (config.kind == MatmulKind::dram_sharded) {
    const TensorSpec& b = op.inputs[1];
    require(op.inputs[0].is_in_shards_of_l1() && !b.memory.is_l1 &&
                b.memory.sharding == Sharding::width,
            "dram_sharded needs the first input in L1 and the second in DRAM, both sharded "
            "by width");
    config.out_block = {config.per_core.height,
                        divide_up(b.shard_page_columns(), config.workers_per_bank)};
    config.out_subblock = largest_subblock(config.out_block, op, true);
    return;
  }
  require_divides("out_block", config.out_block, "per_core_m x per_core_n", config.per_core);
  require_divides("out_subblock", config.out_subblock, "out_block", config.out_block);
  const auto is_in_order = [&](Block part) {
    return part.height == 1 || part.width == config.per_core.width;
  };
  require(!op.output().is_sharded() ||
              (is_in_order(config.out_block) && is_in_order(config.out_subblock)),
          "for a sharded output, out_block and out_subblock must each be one tile high or "
          "per_core_n wide");
  if (!config.is_apart()) return check_coverage(size, config);
  const std::int64_t height = config.per_core.height;
  require((size.m % height == 0 || height % size.m == 0) && size.n % config.per_core.width == 0,
          fmt::format("per_core_m x per_core_n does not divide a batch's {} x {} tiles", size.m,
                      size.n));
}

bool gives_wrong_values(const Launch& op, const MatmulConfig& config) {
  const MatmulSize size(op, false);
  return config.kind == MatmulKind::reuse && config.per_core.height < size.m &&
         size.batches * size.m * size.n / config.per_core.tiles() > area(config.grid);
}

void shard_output_as_computed(Launch& op, const MatmulConfig& config) {
  if (!op.output().is_sharded()) return;
  MemoryConfig& memory = op.outputs[0].memory;
  memory.use_grid(config.grid);
  memory.by_columns = config.kind == MatmulKind::two_d && config.transpose_mcast;
  memory.shard_height = config.per_core.height * kTileSide;
  memory.shard_width = config.per_core.width * kTileSide;
  if (config.kind == MatmulKind::two_d) memory.sharding = Sharding::block;
  if (config.kind == MatmulKind::one_d)
    memory.sharding = config.mcast_in0 ? Sharding::width : Sharding::height;
  // Cores that compute on their own shard of the first input keep the output too.
  const MemoryConfig& own = op.inputs[0].memory;
  if (own.is_l1 && own.sharding == memory.sharding && own.sharding != Sharding::width &&
      own.bounds().first != Core{})
    memory.cores = own.cores;
  if (config.kind != MatmulKind::dram_sharded) tensor::drop_idle_cores(op.outputs[0]);
}

}  // namespace npe::detail::ops
