#include "ops/eltwise/by_page.hpp"

namespace npe::detail::ops {
namespace {

// The page of `input` that meets a page of the output. Dimensions of size 1 are broadcast.
std::int64_t broadcast_page(const Shape& input, const Shape& output, std::int64_t page) {
  std::int64_t found = 0;
  std::int64_t stride = 1;
  auto outer = output.rbegin();
  for (auto side = input.rbegin(); side != input.rend(); page /= *outer++, stride *= *side++)
    found += page % *outer % *side * stride;
  return found;
}

// Finding a page's shard takes several divisions for each dimension.
void find_page(KernelSet& kernels, DataKernel& kernel, const TensorSpec& tensor) {
  if (tensor.is_sharded()) kernel.spend(kernels.cost("shard.address"));
}

void read_operand(KernelSet& kernels, DataKernel& reader, const PlacedTensor& input, bool is_first,
                  std::int64_t page) {
  const TensorSpec& output = kernels.output();
  const std::int64_t source = input.shape == output.shape
                                  ? page
                                  : broadcast_page(input.page_shape(), output.page_shape(), page);
  const bool fills = kernels.op.uses(OlderKernel::filled_broadcast);
  const bool is_column = input.side(0) < output.side(0);
  const auto read = [&] {
    find_page(kernels, reader, input);
    reader.read(input, source);
  };
  if (!input.is_tiled || (!is_column && (!fills || input.side(1) >= output.side(1)))) return read();
  // A broadcast column's tile serves a whole row of the output's, or a whole batch.
  const bool is_scalar = is_column && input.side(1) == 1;
  const std::int64_t served = is_scalar ? output.pages() / output.batches() : output.page_columns();
  if (is_column && !is_first && page % served != 0) return;
  read();
  reader->read_barrier();
  if (fills) reader.spend(kernels.cost("fill.broadcast") / (is_scalar ? 2 : 1));
}

// The kernels that can broadcast work within uneven shards only if two inputs lie alike, and those
// of older releases never do. Otherwise they go by pages, as for interleaved tensors.
bool can_follow(const Launch& op, const TensorSpec& leader) {
  const MemoryConfig& memory = leader.memory;
  if (leader.batches() * leader.batch_height() % memory.shard_height == 0 &&
      leader.page_columns() * leader.page_width() % memory.shard_width == 0)
    return true;
  return op.uses(OlderKernel::filled_broadcast) ||
         (!op.predates(kernels::kFlushingRelease) && op.inputs.size() > 1 &&
          op.inputs[0].memory == op.inputs[1].memory);
}

std::int64_t bytes_of_a_page_of_each(const KernelSet& kernels) {
  std::int64_t bytes = 0;
  for (const TensorSpec& input : kernels.op.inputs) {
    if (input.page_width() != kernels.op.output().page_width() && input.side(0) > 1)
      kernels.refuse("for tensors whose pages differ in width");
    bytes += input.page_bytes();
  }
  return bytes;
}

// The engine takes any 1024 elements as a tile, but a row that is moved on its own fills one.
void count_in_tiles(const TensorSpec& output, bool moves_pages, std::int64_t most_at_once,
                    Pipeline& pipeline, Shares& shares) {
  const std::int64_t page_elements = output.page_height() * output.page_width();
  if (moves_pages) {
    for (Pass& pass : pipeline.passes) pass.tiles = divide_up(page_elements, kTileSide * kTileSide);
    return;
  }
  for (Share& share : shares)
    share.count = divide_up(share.count * page_elements, kTileSide * kTileSide);
  const std::int64_t block = divisors_of(kernels::largest_count(shares), most_at_once).front();
  for (Pass& pass : pipeline.passes) pass.tiles = pass.block = block;
  for (Share& share : shares) share.count = divide_up(share.count, block);
}

void write_move_within_shards(KernelSet& kernels) {
  for (const Share& share : kernels::split_by_shards(kernels.output())) {
    DataKernel kernel =
        kernels.data_kernel(share.core, "NCRISC", Noc::noc1, kernels.cost("launch"));
    kernel.read_from(share.core, kernels.output().l1_bytes(1));
    kernel->read_barrier();
  }
}

}  // namespace

void ByPage::lower(KernelSet& kernels) const {
  const Launch& op = kernels.op;
  const PlacedTensor& output = kernels.output();
  const auto sharded = std::ranges::find_if(kernels.inputs, [&](const TensorSpec& input) {
    return input.is_in_shards_of_l1() && input.shape == output.shape;
  });
  const TensorSpec& leader = sharded == kernels.inputs.end() ? output : *sharded;
  const bool follows_shards =
      leader.is_in_shards_of_l1() && (!can_broadcast || can_follow(op, leader));
  const auto is_in_place = [&](const TensorSpec& tensor) {
    return follows_shards && tensor.memory == leader.memory && tensor.shape == output.shape;
  };
  const bool reads = !std::ranges::all_of(op.inputs, is_in_place);
  const bool writes = !is_in_place(output);
  Pipeline pipeline{{}, passes, {}, 0, output.page_bytes()};
  if (!reads && !writes && passes.empty()) return write_move_within_shards(kernels);
  pipeline.in_bytes = bytes_of_a_page_of_each(kernels);
  pipeline.fill_cycles = fill_cycles;

  Shares shares = follows_shards ? kernels::split_by_shards(leader)
                                 : kernels::split_evenly(output.pages(), op.grid, order);
  count_in_tiles(output, reads || writes, block_in_place, pipeline, shares);

  const auto read = [&](DataKernel& reader, const Share& share, std::int64_t page) {
    if (can_broadcast && page == share.first) reader.spend(kernels.cost("launch.broadcast"));
    for (const PlacedTensor& input : kernels.inputs) {
      if (!is_in_place(input)) read_operand(kernels, reader, input, page == share.first, page);
    }
    reader->read_barrier();
  };
  const auto write = [&](DataKernel& kernel, const Share& /*share*/, std::int64_t page) {
    find_page(kernels, kernel, output);
    kernel.write(output, page);
    if (!can_broadcast) return kernel.release_writes();
    kernel->write_barrier();
  };
  if (reads) pipeline.read = read;
  if (writes) pipeline.write = write;
  kernels.add_pipeline(shares, pipeline);
}

}  // namespace npe::detail::ops
