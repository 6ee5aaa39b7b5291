#include "ops/layout/pad_kernels.hpp"

#include "ops/layout/moves.hpp"

namespace npe::detail::ops {
namespace {

// The shares are sized by columns of cores, but dealt by rows: first those of the full columns.
Shares deal_by_rows(std::int64_t units, Core grid) {
  Shares shares = kernels::split_evenly(units, grid, CoreOrder::by_columns);
  const std::int64_t full_columns = std::ssize(shares) / grid.row;
  std::ranges::sort(shares, {}, [&](const Share& share) {
    return std::tuple(share.core.column >= full_columns, share.core.row, share.core.column);
  });
  for (std::int64_t first = 0; Share& share : shares)
    share.first = std::exchange(first, first + share.count);
  return shares;
}

/// Finds the input's tile or row behind each of the output's.
class PadSource {
 public:
  PadSource(const Launch& op, Shape start)
      : from_(op.inputs[0].page_shape()), to_(op.output().page_shape()), start_(std::move(start)) {
    if (!op.output().is_tiled) from_.back() = to_.back() = 1;
    start_.back() = 0;
  }

  /// None for padding.
  std::optional<std::int64_t> operator()(std::int64_t unit) const {
    Shape at = coordinates_of(to_, unit);
    for (std::size_t dim = 0; dim < at.size(); ++dim) {
      at[dim] -= start_[dim];
      if (at[dim] < 0 || at[dim] >= from_[dim]) return std::nullopt;
    }
    return index_of(from_, at);
  }

 private:
  Shape from_;
  Shape to_;
  Shape start_;
};

// The writer keeps one tile of padding. On many cores it fills that a byte at a time, and waits for
// each write of it.
void pad_tiles(KernelSet& kernels, const PadSource& source_of, bool use_multicore) {
  const PlacedTensor& output = kernels.output();
  const Shares shares = deal_by_rows(output.pages(), use_multicore ? kernels.op.grid : Core{1, 1});
  const program::Loop tiles = kernels.loop(kernels::largest_count(shares));
  kernels.add_circular_buffer("in", 2, output.page_bytes());
  kernels.buffer_bytes += output.page_bytes();
  for (const Share& share : shares) {
    DataKernel reader = kernels.reader(share.core, false);
    DataKernel writer = kernels.writer(share.core, false);
    writer.spend(fill_cycles(kernels, output.page_bytes() * (use_multicore ? 4 : 1)));
    // Padding costs less than a copy, so a sample takes tiles from all over the share.
    const std::int64_t skipped = share.count - tiles.rounds(share.count);
    tiles.run(share.count, [&](std::int64_t i) {
      constexpr std::int64_t kRun = 24;
      const std::int64_t page =
          share.unit(i + (skipped / kRun * (i / kRun * kRun) / tiles.rounds(share.count) * kRun));
      const std::optional<std::int64_t> source = source_of(page);
      if (use_multicore) {
        reader.spend(kernels.cost("slice.row"));
        writer.spend(kernels.cost("slice.row"));
      }
      if (source) {
        reader->reserve("in");
        page_reader(kernels.inputs[0])(reader, share, *source);
        reader.push("in");
        writer->write_barrier().wait_front("in");
      }
      writer.write(output, page);
      if (source || use_multicore) writer->write_barrier();
      if (source) writer.pop("in");
    });
    writer->write_barrier();
  }
}

// The reader copies a row of padding to each place, and then reads the input's row over it.
void pad_rows(KernelSet& kernels, const PadSource& source_of, std::int64_t front) {
  constexpr std::int64_t kBatchBytes = 2048;
  constexpr std::int64_t kMostBatches = 16;
  const PlacedTensor& input = kernels.inputs[0];
  const PlacedTensor& output = kernels.output();
  const std::int64_t from_bytes = input.side(0) * input.element_bytes();
  const std::int64_t to_bytes = output.side(0) * output.element_bytes();
  const std::int64_t slot_bytes = round_up(to_bytes, kL1Alignment);
  const std::int64_t batch = divide_up(kBatchBytes, slot_bytes);
  const bool is_aligned = slot_bytes % read_alignment(kernels.op, {}) == 0;
  const auto read_row = [&](DataKernel& reader, Core core, std::int64_t row) {
    reader.read_from(core, to_bytes);
    reader->read_barrier();
    const std::optional<std::int64_t> source = source_of(row);
    if (!source) return;
    reader.move_row(true, input, *source, 0, input.side(0));
    if (front == 0 && is_aligned) return;
    reader->read_barrier();
    if (front == 0) return reader.read_from(core, from_bytes);
    reader.spend(memmove_cycles(kernels, 0, front * input.element_bytes(), from_bytes));
  };

  const Shares shares = deal_by_rows(output.height(), kernels.op.grid);
  const program::Loop batches = kernels.loop(divide_up(kernels::largest_count(shares), batch));
  const auto room = static_cast<std::int64_t>(kernels.op.device.constants.l1_op_bytes) -
                    kernels.op.l1_tensor_bytes() - (2 * slot_bytes);
  kernels.add_circular_buffer(
      "in", std::clamp<std::int64_t>(room / (batch * slot_bytes), 1, kMostBatches),
      batch * slot_bytes);
  for (const Share& share : shares) {
    DataKernel reader = kernels.reader(share.core, false);
    DataKernel writer = kernels.writer(share.core, false);
    reader.spend(fill_cycles(kernels, to_bytes));
    batches.run(divide_up(share.count, batch), [&](std::int64_t round) {
      reader->reserve("in");
      writer->wait_front("in");
      for (std::int64_t i = round * batch; i < std::min(share.count, (round + 1) * batch); ++i) {
        read_row(reader, share.core, share.unit(i));
        writer.move_row(false, output, share.unit(i), 0, output.side(0));
      }
      reader->read_barrier();
      reader.push("in");
      writer->write_barrier();
      writer.pop("in");
    });
  }
}

// The padding comes from a small tensor in L1, 64 bytes at a time.
void pad_rows_on_one_core(KernelSet& kernels, const PadSource& source_of) {
  constexpr std::int64_t kPieceBytes = 64;
  const PlacedTensor& input = kernels.inputs[0];
  const Core holder = tensor::l1_banks_of(kernels.op.grid).front();
  Pipeline pipeline{{}, {}, {}, kernels.output().page_bytes()};
  pipeline.read = [&](DataKernel& reader, const Share& /*share*/, std::int64_t row) {
    const std::optional<std::int64_t> source = source_of(row);
    if (source) reader.read(input, *source);
    for (std::int64_t left = pipeline.in_bytes - (source ? input.page_bytes() : 0); left > 0;
         left -= kPieceBytes)
      reader.read_from(holder, std::min(left, kPieceBytes));
    reader->read_barrier();
  };
  pipeline.write = [&](DataKernel& writer, const Share& /*share*/, std::int64_t row) {
    writer.write(kernels.output(), row);
    writer->write_barrier();
  };
  kernels.add_pipeline({{{0, 0}, 0, kernels.output().pages()}}, pipeline);
}

// The writer fills each row of the shard, and the reader copies the input's into it, byte by byte.
void widen_shards(KernelSet& kernels) {
  const std::int64_t bytes = kernels.output().page_bytes();
  const Shares shares = kernels::split_by_shards(kernels.output());
  const program::Loop rows = kernels.loop(kernels::largest_count(shares));
  kernels.add_circular_buffer("out", kernels::largest_count(shares), 0);
  for (const Share& share : shares) {
    DataKernel reader = kernels.reader(share.core, false);
    DataKernel writer = kernels.writer(share.core, false);
    writer.spend(as_real(kernels.output().side(0)) * kernels.cost("fill.word"));
    rows.run(share.count, [&](std::int64_t /*row*/) {
      writer->reserve("out").write(share.core, bytes, writer.direct_call(bytes)).write_barrier();
      writer.push("out");
      reader->wait_front("out");
      reader.spend(as_real(kernels.inputs[0].page_bytes()) * kernels.cost("copy.step"));
      reader.pop("out");
    });
  }
}

// The reader fetches each run of rows from its shard, and the writer copies the rows of padding.
void lengthen_shards(KernelSet& kernels, const PadSource& source_of) {
  const PlacedTensor& input = kernels.inputs[0];
  const std::int64_t bytes = input.page_bytes();
  for (const Share& share : kernels::split_by_shards(kernels.output())) {
    DataKernel reader = kernels.reader(share.core, false);
    DataKernel writer = kernels.writer(share.core, false);
    writer.fill_zeros(bytes);
    const std::int64_t rows = kernels.loop(kernels.output().shard_page_rows()).rounds(share.count);
    std::int64_t padding = 0;
    for (std::int64_t i = 0, run = 1; i < rows; ++i) {
      const std::int64_t source = source_of(share.unit(i)).value_or(-1);
      padding += source < 0 ? 1 : 0;
      if (source < 0) continue;
      const bool goes_on = i + 1 < rows && source_of(share.unit(i + 1)) == source + 1 &&
                           (source + 1) % input.memory.shard_height != 0;
      if (!goes_on) reader.read_from(input.place(source), run * bytes);
      run = goes_on ? run + 1 : 1;
    }
    writer.read_own(padding, bytes, kernels.cost("direct_call"));
    writer.spend(as_real(rows) * kernels.cost("scan.step"));
    reader->read_barrier();
    writer->read_barrier();
  }
}

}  // namespace

void write_padding(KernelSet& kernels, const Shape& start, bool use_multicore) {
  const TensorSpec& input = kernels.inputs[0];
  const TensorSpec& output = kernels.output();
  const PadSource source_of(kernels.op, start);
  if (input.is_tiled) return pad_tiles(kernels, source_of, use_multicore);
  kernels.unmeasured_part = "padding rows";
  require_room(kernels.op, output.side(0) * output.element_bytes());
  const auto is_by_height = [](const TensorSpec& tensor) {
    return tensor.memory.is_l1 && tensor.memory.sharding == Sharding::height;
  };
  if (is_by_height(input) && is_by_height(output) &&
      output.memory.shard_height >= input.memory.shard_height) {
    if (input.side(0) == output.side(0)) return lengthen_shards(kernels, source_of);
    if (input.height() == output.height()) return widen_shards(kernels);
  }
  if (use_multicore || input.is_sharded() || output.is_sharded())
    return pad_rows(kernels, source_of, start.back());
  pad_rows_on_one_core(kernels, source_of);
}

}  // namespace npe::detail::ops
