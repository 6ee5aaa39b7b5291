// Into shards, out of them, and from one set to another. Each core moves its own shard.

#include "ops/op_writer.hpp"

namespace npe::detail::ops {
namespace {

// All readers together keep about this many bytes of tiles under way.
constexpr std::int64_t kBytesUnderWay = std::int64_t{512} * 1152;

// Each core has one unit of work, its shard, whose pages are the inner loop.
class ShardMove {
 public:
  ShardMove(OpWriter& writer, const PlacedTensor& sharded, const PlacedTensor& interleaved)
      : writer_(writer), sharded_(sharded), interleaved_(interleaved) {
    if (!sharded.is_in_shards_of_l1() || interleaved.is_sharded())
      writer.refuse("unless one side is sharded in L1 and the other is interleaved");
    shards_ = split_by_shards(sharded);
  }

  std::int64_t cores() const { return std::ssize(shards_); }

  template <class AfterPage>
  Pipeline::Stage stage(bool reads, AfterPage after_page) const {
    return [=, this](Mover& kernel, const Share& /*share*/, std::int64_t core) {
      const Share& shard = shards_[core];
      const std::int64_t count = writer_.inner_rounds(shard.count, shards_[0].count);
      for (std::int64_t i = 0; i < count; ++i) {
        move_page(kernel, reads, shard.unit(i));
        after_page(kernel, shard.core, i + 1);
      }
      if (reads) kernel->read_barrier();
    };
  }

  // An engine converts the whole shard, if the two sides' types differ.
  void finish(Pipeline pipeline) const {
    const Op& op = writer_.op;
    if (op.inputs[0].type != op.output.type) {
      const std::int64_t pages = writer_.inner_rounds(shards_[0].count, shards_[0].count);
      pipeline.compute_cycles =
          static_cast<double>(pages) * writer_.cost.pass(op.inputs[0].type, op.output.type);
      pipeline.in_bytes = pipeline.out_bytes = shards_[0].count * interleaved_.page_bytes();
      pipeline.depth = 1;
    }
    Shares cores;
    cores.reserve(shards_.size());
    for (const Share& shard : shards_) cores.push_back({shard.core, std::ssize(cores), 1});
    writer_.add_pipeline(cores, pipeline);
  }

 private:
  void move_page(Mover& kernel, bool reads, std::int64_t page) const {
    if (sharded_.is_tiled)
      return kernel.move(reads, interleaved_, page, 0, interleaved_.page_bytes());
    const std::int64_t column = page % sharded_.page_columns() * sharded_.page_width();
    kernel.move_row(reads, interleaved_, page / sharded_.page_columns(), column,
                    std::min(sharded_.page_width(), sharded_.width() - column));
  }

  OpWriter& writer_;
  const PlacedTensor& sharded_;
  const PlacedTensor& interleaved_;
  Shares shards_;
};

// Reads that follow each other within one core's L1 are joined.
class JoinedReads {
 public:
  explicit JoinedReads(Mover kernel) : kernel_(kernel) {}

  // Returns how many elements it took, which is as many as lie in one shard.
  std::int64_t add(const Source& source, std::int64_t most) {
    const PlacedTensor& input = *source.tensor;
    const std::int64_t width = input.memory.shard_width;
    const std::int64_t count = std::min({most, source.length, width - (source.column % width)});
    const Core core =
        input.shard_core(source.row / input.memory.shard_height, source.column / width);
    const std::int64_t first =
        (source.row % input.memory.shard_height / input.page_height() * width) +
        (source.column % width);
    if (&input != input_ || core != core_ || first != next_) issue();
    input_ = &input;
    core_ = core;
    next_ = first + count;
    bytes_ += count * input.page_bytes() / input.page_width();
    return count;
  }

  void finish() {
    issue();
    kernel_->read_barrier();
  }

 private:
  void issue() {
    if (bytes_ > 0) kernel_.read_from(core_, std::exchange(bytes_, 0));
  }

  Mover kernel_;
  const PlacedTensor* input_ = nullptr;
  Core core_;
  std::int64_t next_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace

void write_to_sharded(OpWriter& writer) {
  const PlacedTensor& input = writer.inputs[0];
  const ShardMove move(writer, writer.output, input);
  const std::int64_t batch =
      input.is_tiled ? std::max<std::int64_t>(1, kBytesUnderWay / move.cores() / input.page_bytes())
                     : INT64_MAX;
  // Such a kernel reads each row to a scratch place, and from there to its own.
  const bool realigns = !input.is_tiled && writer.op.uses(OlderKernel::barrier_per_page);
  Pipeline pipeline;
  pipeline.read = move.stage(true, [&](Mover& reader, Core core, std::int64_t done) {
    if (realigns || done % batch == 0) reader->read_barrier();
    if (!realigns) return;
    reader.read_from(core, writer.output.page_bytes());
    reader->read_barrier();
  });
  move.finish(pipeline);
}

void write_to_interleaved(OpWriter& writer) {
  const ShardMove move(writer, writer.inputs[0], writer.output);
  Pipeline pipeline;
  pipeline.write = move.stage(false, [&](Mover& kernel, Core /*core*/, std::int64_t /*done*/) {
    if (writer.output.is_tiled && writer.op.uses(OlderKernel::barrier_per_page))
      kernel->write_barrier();
  });
  move.finish(pipeline);
}

// A core's two processors each take half of the rows.
void gather_shards(OpWriter& writer,
                   const std::function<Source(std::int64_t, std::int64_t)>& source_of) {
  const Tensor& output = writer.output;
  if (!output.is_in_shards_of_l1() ||
      !std::ranges::all_of(writer.inputs, &Tensor::is_in_shards_of_l1))
    writer.refuse("unless all its tensors are sharded in L1");
  for (const Share& shard : split_by_shards(output)) {
    const std::int64_t top = shard.first / shard.stride;
    const std::int64_t left = shard.first % shard.stride * output.page_width();
    const std::int64_t right = std::min(output.width(), left + output.memory.shard_width);
    const std::int64_t rows =
        writer.inner_rounds(shard.count / shard.width, output.shard_page_rows());
    std::array halves{JoinedReads(writer.reader(shard.core, false)),
                      JoinedReads(writer.writer(shard.core, false))};
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = left; column < right;) {
        column += halves[2 * row < rows ? 0 : 1].add(
            source_of((top + row) * output.page_height(), column), right - column);
      }
    }
    for (JoinedReads& half : halves) half.finish();
  }
}

void write_reshard(OpWriter& writer) {
  gather_shards(writer, [&](std::int64_t row, std::int64_t column) {
    return Source{writer.inputs.data(), row, column, writer.output.width() - column};
  });
}

}  // namespace npe::detail::ops
