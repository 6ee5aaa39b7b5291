#include "ops/layout/moves.hpp"

#include <fmt/format.h>

#include <numeric>

namespace npe::detail::ops {

Shape coordinates_of(const Shape& shape, std::int64_t index) {
  Shape at(shape.size());
  for (std::size_t dim = shape.size(); dim-- > 0; index /= shape[dim]) at[dim] = index % shape[dim];
  return at;
}

std::int64_t index_of(const Shape& shape, const Shape& coordinates) {
  std::int64_t index = 0;
  for (std::size_t dim = 0; dim < shape.size(); ++dim)
    index = (index * shape[dim]) + coordinates[dim];
  return index;
}

std::int64_t volume_of(std::span<const std::int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

std::int64_t read_alignment(const Launch& op, const TensorSpec& tensor) {
  if (tensor.memory.is_l1) return kL1Alignment;
  return op.device.arch == "blackhole" ? 64 : 32;
}

void require_room(const Launch& op, std::int64_t bytes) {
  if (as_real(bytes) <= 2 * op.device.constants.l1_op_bytes) return;
  throw InputError(fmt::format("the op needs {} bytes of a core's L1 for one buffer, and {} has {}",
                               bytes, op.device.name, op.device.constants.l1_op_bytes));
}

double memmove_cycles(KernelSet& kernels, std::int64_t from, std::int64_t to, std::int64_t bytes) {
  constexpr std::int64_t kFewestBytesInWords = 16;
  const bool takes_words = from % 4 == 0 && to % 4 == 0 && bytes >= kFewestBytesInWords;
  return kernels.cost("direct_call") +
         (as_real(takes_words ? (bytes / 4) + (bytes % 4) : bytes) * kernels.cost("copy.step"));
}

void LocalCopies::copy(std::int64_t from, std::int64_t to, std::int64_t bytes) {
  if ((from - to) % kL1Alignment != 0)
    return kernel_.spend(memmove_cycles(kernels_, from, to, bytes));
  if (kernels_.op.is_unrolled) issue();
  if (bytes_ > 0) kernel_.spend(kernels_.cost("direct_call"));
  bytes_ += bytes;
}

void LocalCopies::wait() {
  issue();
  if (std::exchange(is_under_way_, false))
    reads_ ? kernel_->read_barrier() : kernel_->write_barrier();
}

void LocalCopies::issue() {
  if (bytes_ == 0) return;
  const TransferOptions options = kernel_.direct_call(bytes_);
  reads_ ? kernel_->read(core_, bytes_, options) : kernel_->write(core_, bytes_, options);
  bytes_ = 0;
  is_under_way_ = true;
}

Pipeline::Stage page_reader(const PlacedTensor& tensor) {
  return [&tensor](DataKernel& reader, const Share& /*share*/, std::int64_t page) {
    reader.read(tensor, page);
    reader->read_barrier();
  };
}

Pipeline::Stage page_writer(const PlacedTensor& tensor) {
  return [&tensor](DataKernel& writer, const Share& /*share*/, std::int64_t page) {
    writer.write(tensor, page);
    writer.release_writes();
  };
}

}  // namespace npe::detail::ops
