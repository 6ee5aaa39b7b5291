#include "ops/layout/concat_kernels.hpp"

#include "ops/layout/moves.hpp"

namespace npe::detail::ops {
namespace {

std::int64_t input_columns(const Launch& op) {
  std::int64_t columns = 0;
  for (const TensorSpec& input : op.inputs) columns += input.page_columns();
  return columns;
}

void join_rows(KernelSet& kernels, DataKernel& writer, Core core) {
  const std::int64_t element = kernels.output().element_bytes();
  LocalCopies copies(kernels, writer, core, false);
  std::int64_t joined = 0;
  for (const TensorSpec& input : kernels.inputs) {
    for (std::int64_t column = 0; column < input.side(0); column += kTileSide) {
      for (std::int64_t row = 0; row < kTileSide; ++row) {
        copies.copy(0, joined * element, std::min(kTileSide, input.side(0) - column) * element);
        copies.wait();
      }
    }
    joined += input.side(0);
  }
  writer.spend(fill_cycles(kernels, 2 * kTileSide * (kernels.output().width() - joined) * element));
}

}  // namespace

bool can_retile(const Launch& op) {
  const auto suits = [&](const TensorSpec& tensor) {
    return tensor.is_tiled && !tensor.is_sharded() && tensor.type == op.output().type &&
           (tensor.type == DataType::bfloat16 || tensor.type == DataType::float32);
  };
  const std::int64_t tiles = 2 * (input_columns(op) + op.output().page_columns());
  return suits(op.output()) && std::ranges::all_of(op.inputs, suits) &&
         as_real((tiles * op.output().page_bytes()) + op.l1_tensor_bytes()) <=
             op.device.constants.l1_op_bytes;
}

void retile_rows(KernelSet& kernels) {
  const PlacedTensor& output = kernels.output();
  const std::int64_t from = input_columns(kernels.op);
  const std::int64_t to = output.page_columns();
  kernels.unmeasured_part = "joins within a tile";
  for (const char* buffer : {"in", "rows"})
    kernels.add_circular_buffer(buffer, 1, from * output.page_bytes());
  for (const char* buffer : {"joined", "out"})
    kernels.add_circular_buffer(buffer, 1, to * output.page_bytes());
  const Shares shares =
      kernels::split_evenly(output.page_rows(), kernels.op.grid, CoreOrder::by_columns);
  const program::Loop rows = kernels.loop(kernels::largest_count(shares));
  for (const Share& share : shares) {
    DataKernel reader = kernels.reader(share.core, true);
    ComputeKernel compute = kernels.compute(share.core);
    DataKernel writer = kernels.writer(share.core, true);
    rows.run(share.count, [&](std::int64_t i) {
      reader->reserve("in");
      for (const PlacedTensor& input : kernels.inputs) {
        for (std::int64_t column = 0; column < input.page_columns(); ++column)
          reader.read(input, (share.unit(i) * input.page_columns()) + column);
        reader->read_barrier();
      }
      reader.push("in");

      compute->wait_front("in").reserve("rows");
      compute.run({"untilize", Math::untilize, from, output.type, output.type});
      compute->pop("in").push("rows").wait_front("joined").reserve("out");
      compute.run({"tilize", Math::tilize, to, output.type, output.type, {}, to});
      compute->pop("joined").push("out");

      writer->wait_front("rows").reserve("joined");
      join_rows(kernels, writer, share.core);
      writer.push("joined");
      writer.pop("rows");
      writer->wait_front("out");
      for (std::int64_t column = 0; column < to; ++column)
        page_writer(output)(writer, share, (share.unit(i) * to) + column);
      writer.pop("out");
    });
    writer->write_barrier();
  }
}

bool has_two_tiled_shards(const Launch& op) {
  const auto suits = [&](const TensorSpec& tensor) {
    return tensor.is_tiled && tensor.memory.is_l1 && tensor.memory.sharding == Sharding::height &&
           tensor.memory.shard_height == op.output().memory.shard_height &&
           tensor.shard_core(0, 0) == op.output().shard_core(0, 0);
  };
  return op.inputs.size() == 2 && suits(op.output()) && std::ranges::all_of(op.inputs, suits);
}

void join_transposed_shards(KernelSet& kernels) {
  constexpr std::int64_t kWidestBlock = 4;
  const TensorSpec& output = kernels.output();
  const DataType kept = is_block_float(output.type) ? DataType::bfloat16 : output.type;
  const std::int64_t width = output.page_columns();
  const auto transposing = [](std::string_view name, std::int64_t tiles, DataType from,
                              DataType to) {
    return Pass{name, Math::copy, tiles, from, to, {}, tiles <= kWidestBlock ? tiles : 1};
  };
  const std::array<std::string, 2> halves{"left", "right"};
  for (std::size_t i = 0; i < halves.size(); ++i)
    kernels.add_circular_buffer(halves[i], 1, kernels.inputs[i].page_columns() * tile_bytes(kept));
  kernels.add_circular_buffer("joined", 1, width * tile_bytes(kept));
  kernels.add_circular_buffer("out", 1, width * output.page_bytes());
  for (const Share& shard : kernels::split_by_shards(output)) {
    DataKernel reader = kernels.reader(shard.core, true);
    ComputeKernel compute = kernels.compute(shard.core);
    DataKernel writer = kernels.writer(shard.core, true);
    kernels.loop(output.shard_page_rows()).run(shard.count / width, [&](std::int64_t /*row*/) {
      reader->reserve("joined");
      for (std::size_t i = 0; i < halves.size(); ++i) {
        const std::int64_t tiles = kernels.inputs[i].page_columns();
        compute->reserve(halves[i]);
        compute.run(transposing(halves[i], tiles, output.type, kept));
        compute->push(halves[i]);
        reader->wait_front(halves[i]);
        reader.read_from(shard.core, tiles * tile_bytes(kept));
        reader->read_barrier();
        reader.pop(halves[i]);
      }
      reader.push("joined");
      compute->wait_front("joined").reserve("out");
      compute.run(transposing("back", width, kept, output.type));
      compute->pop("joined").push("out");
      writer->wait_front("out");
      writer.read_from(shard.core, width * output.page_bytes());
      writer->read_barrier();
      writer.pop("out");
    });
  }
}

}  // namespace npe::detail::ops
