// Copies of a tensor, one after another. Each dimension that is repeated takes one device op.

#include "ops/definition.hpp"
#include "ops/layout/chain.hpp"
#include "ops/layout/moves.hpp"

namespace npe::detail::ops {
namespace {

/// The pages of one device op, in which each block of the input is written `copies` times.
struct Repetition {
  KernelSet& kernels;
  std::size_t dim;
  std::int64_t copies;
  const PlacedTensor& input = kernels.inputs[0];
  const PlacedTensor& output = kernels.output();
  Shape pages = input.page_shape();
  std::int64_t block = volume_of(std::span(pages).subspan(dim));
  bool widens_rows = !input.is_tiled && dim + 1 == pages.size();

  // A reader fetches the source of each output page, four for each barrier.
  void gather() const {
    constexpr std::int64_t kBatch = 4;
    const Shares shares =
        kernels::split_evenly(output.pages(), kernels.op.grid, CoreOrder::by_columns);
    const program::Loop batches = kernels.loop(divide_up(kernels::largest_count(shares), kBatch));
    const bool is_roomy =
        as_real(2 * kBatch * output.page_bytes()) < kernels.op.device.constants.l1_op_bytes;
    kernels.add_circular_buffer("in", 2, (is_roomy ? kBatch : 1) * output.page_bytes());
    for (const Share& share : shares) {
      DataKernel reader = kernels.reader(share.core, false);
      DataKernel writer = kernels.writer(share.core, false);
      batches.run(divide_up(share.count, kBatch), [&](std::int64_t round) {
        const std::int64_t count = std::min(kBatch, share.count - (round * kBatch));
        reader->reserve("in");
        writer->wait_front("in");
        for (std::int64_t i = 0; i < count; ++i) {
          const std::int64_t page = share.unit((round * kBatch) + i);
          reader.read(input, widens_rows ? page : (page / block / copies * block) + (page % block));
          writer.write(output, page);
        }
        reader->read_barrier();
        if (widens_rows) widen(reader, count);
        reader.push("in");
        writer->flush();
        writer.pop("in");
      });
      writer->write_barrier();
    }
  }

  // Short rows are stored from registers, and other unaligned ones are copied byte by byte.
  void widen(DataKernel& reader, std::int64_t rows) const {
    const std::int64_t bytes = input.page_bytes();
    const std::int64_t count = rows * (copies - 1);
    if (bytes % kL1Alignment == 0) {
      reader.read_own(count, bytes, kernels.cost("direct_call"));
      reader->read_barrier();
    } else if (bytes < kL1Alignment && (bytes == 2 || bytes % 4 == 0)) {
      reader.spend(fill_cycles(kernels, count * round_up(bytes, 4)));
    } else {
      reader.spend(as_real(count * bytes) * kernels.cost("copy.step"));
    }
  }

  // One kernel reads each page of the input once, and writes all its copies.
  void scatter(const Shares& shares, bool awaits_writes) const {
    const program::Loop sources = kernels.loop(kernels::largest_count(shares));
    kernels.buffer_bytes += input.page_bytes();
    for (const Share& share : shares) {
      DataKernel kernel = kernels.reader(share.core, false);
      sources.run(share.count, [&](std::int64_t i) {
        const std::int64_t page = share.unit(i);
        page_reader(input)(kernel, share, page);
        kernels.loop(copies, 1).run(copies, [&](std::int64_t copy) {
          if (widens_rows)
            return kernel.move(false, output, page, copy * input.page_bytes(), input.page_bytes());
          kernel.write(output, (((page / block * copies) + copy) * block) + (page % block));
        });
        awaits_writes ? kernel->write_barrier() : kernel->flush();
      });
      kernel->write_barrier();
    }
  }

  // The older op splits the dimensions before the repeated one or those after it, not both.
  Shares older_shares() const {
    const std::int64_t inner = block / pages[dim];
    const std::int64_t outer = input.pages() / block;
    Shares shares =
        kernels::split_evenly(std::max(inner, outer), kernels.op.grid, CoreOrder::by_columns);
    for (Share& share : shares) {
      share = outer > inner ? Share{share.core, share.first * block, share.count * block}
                            : Share{share.core, share.first, share.count * outer * pages[dim],
                                    share.count, inner};
    }
    return shares;
  }
};

}  // namespace

struct Repeat : Definition<Repeat> {
  Shape repeat_dims;
  std::optional<bool> reads_once;  ///< ttnn's older device op, which it keeps for some tensors.
  NPE_FIELDS(repeat_dims, reads_once)

  static Signature describe() {
    return {.functions = {"repeat"},
            .op_codes = {{"repeat", "repeat"}, {"repeatcodegen", "repeat"}},
            .positional = {"repeat_dims"},
            .report_keys =
                "rep_dim num_repeats repeat_dim m_num_repeats m_is_last_dim m_tile_higher_pages "
                "m_tile_rep_dim_pages m_tile_lower_pages m_tile_page_size_bytes m_repeat_dim"};
  }

  void from_report(ReportedCall& call) override {
    call.keep_inputs(1);
    const Shape& shape = call.op.inputs[0].shape;
    require(shape.size() == call.output.shape.size() && shape != call.output.shape,
            kHiddenDimensions);
    call.op.inputs[0].check();
    for (std::size_t dim = 0; dim < shape.size(); ++dim)
      repeat_dims.push_back(call.output.shape[dim] / shape[dim]);
    if (!call.attributes["rep_dim"]) reads_once = true;
    call.changes_shards = true;
  }

  std::vector<TensorSpec> infer(const DeviceOp& op) override {
    TensorSpec output = op.inputs[0];
    require(!repeat_dims.empty() && std::ranges::min(repeat_dims) >= 1 &&
                std::ranges::max(repeat_dims) <= INT32_MAX,
            "repeat_dims: needs a number of copies, at least 1, for each dimension");
    const std::size_t rank = std::max(output.shape.size(), repeat_dims.size());
    repeat_dims.insert(repeat_dims.begin(), rank - repeat_dims.size(), 1);
    output.shape.insert(output.shape.begin(), rank - output.shape.size(), 1);
    for (std::size_t dim = 0; dim < rank; ++dim) output.shape[dim] *= repeat_dims[dim];
    if (output.is_sharded() && !repeated_dims().empty()) grow_shards(op.inputs[0], output);
    return {output};
  }

  void check(const DeviceOp& op) const override { require_same_type(op); }

  std::vector<Op> parts(const DeviceOp& op) const override {
    const TensorSpec& output = op.output();
    Chain chain(op);
    Shape& shape = chain.tensor.shape;
    shape.insert(shape.begin(), repeat_dims.size() - shape.size(), 1);
    if (repeated_dims().empty()) {
      chain.to_memory(output.memory);
      return chain.calls;
    }
    const bool needs_rows = splits_tiles(chain.tensor) ||
                            (shape.size() > 4 && has_padding(chain.tensor) && reads_once != true);
    const bool is_older =
        reads_once.value_or(shape.size() > 4 || (needs_rows && is_block_float(output.type)));
    const bool cuts_rows = !output.is_tiled && chain.tensor.page_columns() > 1;
    if (chain.tensor.is_sharded() && (is_older || needs_rows || cuts_rows))
      chain.to_memory({is_older});
    const MemoryConfig between{chain.tensor.memory.is_l1};
    if (needs_rows) chain.to_rows();
    const std::vector<Repeat> steps = steps_for(chain.tensor, is_older);
    const bool takes_shards = !is_older && (output.is_tiled || output.page_columns() == 1);
    const bool ends_there = !needs_rows && (takes_shards || !output.is_sharded());
    if (chain.calls.empty() && steps.size() == 1 && ends_there &&
        steps[0].repeat_dims == repeat_dims && shape == op.inputs[0].shape &&
        reads_once.value_or(false) == is_older)
      return {};
    for (const Repeat& step : steps) {
      const bool is_last = ends_there && &step == &steps.back();
      chain.add("repeat", step.copy(), {{}, is_last ? output.memory : between});
    }
    chain.tensor.shape = output.shape;
    if (needs_rows) chain.to_tiles({output.type});
    chain.to_memory(output.memory);
    return chain.calls;
  }

  void lower(KernelSet& kernels) const override {
    const TensorSpec& input = kernels.inputs[0];
    const TensorSpec& output = kernels.output();
    const std::vector<std::size_t> dims = repeated_dims();
    if (dims.empty()) return launch_nothing(kernels);
    if (dims.size() > 1 || splits_tiles(input)) kernels.refuse("as one device op for these shapes");
    if (!input.is_tiled && std::max(input.page_columns(), output.page_columns()) > 1)
      kernels.refuse("for rows that are cut into shards");
    require_room(kernels.op, output.page_bytes());
    kernels.unmeasured_part = "repeat";
    const Repetition repetition{kernels, dims[0], repeat_dims[dims[0]]};
    if (reads_once == true) return repetition.scatter(repetition.older_shares(), true);
    if (!input.is_tiled || dims[0] + 2 >= input.shape.size() || !output.memory.is_l1 ||
        output.memory.sharding == Sharding::block)
      return repetition.gather();
    repetition.scatter(kernels::split_evenly(input.pages(), kernels.op.grid, CoreOrder::by_columns),
                       false);
  }

 private:
  std::vector<std::size_t> repeated_dims() const {
    std::vector<std::size_t> dims;
    for (std::size_t dim = 0; dim < repeat_dims.size(); ++dim) {
      if (repeat_dims[dim] > 1) dims.push_back(dim);
    }
    return dims;
  }

  // Shards that hold all that is repeated stay on their cores. Others are spread over all cores.
  void grow_shards(const TensorSpec& input, TensorSpec& output) const {
    const std::vector<std::size_t> dims = repeated_dims();
    const Shape shape = padded_shape(input);
    const std::size_t sides = std::min(shape.size(), repeat_dims.size() - dims[0]);
    const std::int64_t block_rows = volume_of(std::span(shape).last(sides).first(sides - 1));
    MemoryConfig& memory = output.memory;
    if (dims.size() == 1 && !has_padding(input) && memory.shard_height % block_rows == 0) {
      (dims[0] + 1 == repeat_dims.size() ? memory.shard_width : memory.shard_height) *=
          repeat_dims[dims[0]];
    } else {
      memory = {memory.is_l1, memory.sharding};
    }
  }

  // ttnn repeats tiles along their own sides only if they have no padding at all.
  bool splits_tiles(const TensorSpec& input) const {
    const TensorSpec copies{repeat_dims};
    return has_padding(input) && (copies.side(0) > 1 || copies.side(1) > 1);
  }

  // Tiles go from the first dimension on, and rows from the last. The copies of an outer dimension
  // of size 1 are made with those of the next one.
  std::vector<Repeat> steps_for(const TensorSpec& input, bool is_older) const {
    Repeat folded = *this;
    Shape& copies = folded.repeat_dims;
    for (std::size_t dim = 0; !is_older && dim + (input.is_tiled ? 3 : 2) < copies.size(); ++dim) {
      if (input.shape[dim] == 1 && copies[dim + 1] > 1)
        copies[dim + 1] *= std::exchange(copies[dim], 1);
    }
    std::vector<Repeat> steps;
    for (const std::size_t dim : folded.repeated_dims()) {
      Repeat& step = steps.emplace_back();
      step.repeat_dims.assign(copies.size(), 1);
      step.repeat_dims[dim] = copies[dim];
      if (is_older) step.reads_once = true;
    }
    if (is_older || !input.is_tiled) std::ranges::reverse(steps);
    return steps;
  }
};

template std::shared_ptr<const Attributes> defaults_of<Repeat>();

}  // namespace npe::detail::ops
