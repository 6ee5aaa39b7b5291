#include "ops/pool/stick_reduction.hpp"

#include "ops/conv/stick_shards.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::array kStickBuffers{"sticks", "sticks of second"};

struct ReductionKernels {
  KernelSet& kernels;
  const StickReduction& plan;
  std::vector<StickChunk> chunks = plan.chunks();

  void read(const Share& share, std::int64_t sticks, std::size_t reader) const {
    DataKernel kernel =
        kernels.data_kernel(share.core, plan.readers[reader].proc, plan.readers[reader].noc,
                            kernels.cost("launch") + kernels.cost("launch.beside_engine"));
    if (plan.prepare) plan.prepare(kernel, share, reader);
    for (auto i = static_cast<std::int64_t>(reader); i < sticks; i += std::ssize(plan.readers)) {
      for (const StickChunk& chunk : chunks) {
        kernel->reserve(kStickBuffers[reader]);
        plan.gather(kernel, share.first + i, chunk);
        kernel->read_barrier();
        kernel.push(kStickBuffers[reader]);
      }
    }
  }

  // The unpacker tilizes as it goes, which takes longer than the math or the packing.
  void reduce(const Share& share, std::int64_t sticks) const {
    ComputeKernel compute = kernels.compute(share.core);
    for (std::int64_t i = 0; i < sticks; ++i) {
      const char* buffer = kStickBuffers[i % std::ssize(plan.readers)];
      if (plan.write && i % plan.page_sticks == 0) compute->reserve("out");
      for (const StickChunk& chunk : chunks) {
        const double tile_cycles =
            (as_real(chunk.rows) * kernels.cost("pool.row")) + kernels.cost("unpack.tile");
        compute->wait_front(buffer);
        compute.spend((as_real(divide_up(chunk.channels, kTileSide)) * tile_cycles) +
                      kernels.cost("block"));
        compute->pop(buffer);
      }
      compute.spend(plan.further_cycles);
      if (plan.write && (i + 1) % plan.page_sticks == 0) compute->push("out");
    }
  }

  void write(const Share& share, std::int64_t sticks) const {
    DataKernel writer = kernels.writer(share.core, true);
    for (std::int64_t i = 0; i < sticks; i += plan.page_sticks) {
      writer->wait_front("out");
      plan.write(writer, (share.first + i) / plan.page_sticks);
      writer->write_barrier();
      writer.pop("out");
    }
  }
};

}  // namespace

std::vector<StickChunk> StickReduction::chunks() const {
  std::vector<StickChunk> all;
  for (std::int64_t channel = 0; channel < channels; channel += chunk_tiles * kTileSide) {
    for (std::int64_t row = 0; row < rows; row += chunk_rows) {
      all.push_back({channel, std::min(chunk_tiles * kTileSide, channels - channel), row,
                     std::min(chunk_rows, rows - row)});
    }
  }
  return all;
}

std::int64_t StickReduction::slot_bytes(DataType type) const {
  const std::int64_t tiles = std::min(chunk_tiles, divide_up(channels, kTileSide));
  return divide_up(tiles * (2 * rows <= kTileSide ? rows : kTileSide), kTileSide) *
         tile_bytes(type);
}

void StickReduction::lower(KernelSet& kernels, const Shares& shares) const {
  require_room(kernels.op, as_real(channels) * as_real(rows));
  const ReductionKernels reduction{kernels, *this};
  for (std::size_t reader = 0; reader < readers.size(); ++reader)
    kernels.add_circular_buffer(kStickBuffers[reader], 2, slot_bytes(kernels.inputs[0].type));
  if (write) kernels.add_circular_buffer("out", 2, kernels.output().page_bytes());
  const program::Loop rounds = kernels.loop(divide_up(largest_count(shares), round_sticks));
  for (const Share& share : shares) {
    const std::int64_t sticks =
        std::min(share.count, round_sticks * rounds.rounds(divide_up(share.count, round_sticks)));
    for (std::size_t reader = 0; reader < readers.size(); ++reader)
      reduction.read(share, sticks, reader);
    reduction.reduce(share, sticks);
    if (write) reduction.write(share, sticks);
  }
}

Shares sticks_by_shards(const TensorSpec& output, std::int64_t sticks) {
  const std::int64_t rows = stick_cores(output.memory);
  const std::int64_t height = output.memory.shard_height;
  Shares shares;
  for (std::int64_t shard = 0; shard < output.memory.core_count(); ++shard) {
    const std::int64_t row = shard % rows;
    shares.push_back({.core = output.shard_core(row, shard / rows),
                      .first = row * height,
                      .count = std::clamp<std::int64_t>(sticks - (row * height), 0, height),
                      .stride = row});
  }
  return shares;
}

}  // namespace npe::detail::ops
