#include "ops/sharding/shard_moves.hpp"

namespace npe::detail::ops {
namespace {

// Reads that follow each other within one core's L1 are joined.
class JoinedReads {
 public:
  explicit JoinedReads(DataKernel kernel) : kernel_(kernel) {}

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

  DataKernel kernel_;
  const PlacedTensor* input_ = nullptr;
  Core core_;
  std::int64_t next_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace

std::int64_t slice_height(const Launch& op, const TensorSpec& whole,
                          std::optional<std::int64_t> num_slices,
                          std::optional<std::int64_t> slice_index) {
  const std::int64_t count = num_slices.value_or(1);
  if (count != 1 && !op.function.ends_with("partial"))
    throw InputError("num_slices: only the partial functions take slices");
  if (slice_index.value_or(0) < 0 || slice_index.value_or(0) >= count)
    throw InputError("slice_index: must be below num_slices, and not below 0");
  if (whole.page_rows() % count != 0)
    throw InputError("num_slices: must divide the tensor's height into whole pages");
  return whole.height() / count;
}

// A core's two processors each take half of the rows.
void gather_shards(KernelSet& kernels,
                   const std::function<Source(std::int64_t, std::int64_t)>& source_of) {
  const TensorSpec& output = kernels.output();
  if (!output.is_in_shards_of_l1() ||
      !std::ranges::all_of(kernels.inputs, &TensorSpec::is_in_shards_of_l1))
    kernels.refuse("unless all its tensors are sharded in L1");
  for (const Share& shard : kernels::split_by_shards(output)) {
    const std::int64_t top = shard.first / shard.stride;
    const std::int64_t left = shard.first % shard.stride * output.page_width();
    const std::int64_t right = std::min(output.width(), left + output.memory.shard_width);
    const std::int64_t rows =
        kernels.loop(output.shard_page_rows(), 1).rounds(shard.count / shard.width);
    std::array halves{JoinedReads(kernels.reader(shard.core, false)),
                      JoinedReads(kernels.writer(shard.core, false))};
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = left; column < right;) {
        column += halves[2 * row < rows ? 0 : 1].add(
            source_of((top + row) * output.page_height(), column), right - column);
      }
    }
    for (JoinedReads& half : halves) half.finish();
  }
}

}  // namespace npe::detail::ops
