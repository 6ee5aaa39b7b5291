#pragma once

#include "ops/op.hpp"

// What the kernels that rearrange elements share.
namespace npe::detail::ops {

/// A tile is four faces, one after another. A line is one row of a face.
constexpr std::int64_t kFaceSide = 16;
/// The NoC copies within L1 only between addresses that are equal modulo this.
constexpr std::int64_t kL1Alignment = 16;

/// In elements, from the start of the tile that holds it.
constexpr std::int64_t offset_in_tile(std::int64_t row, std::int64_t column) {
  const std::int64_t face = (row % kTileSide / kFaceSide * 2) + (column % kTileSide / kFaceSide);
  return (((face * kFaceSide) + (row % kFaceSide)) * kFaceSide) + (column % kFaceSide);
}

/// The position of the element at `index` of an array.
Shape coordinates_of(const Shape& shape, std::int64_t index);
std::int64_t index_of(const Shape& shape, const Shape& coordinates);
std::int64_t volume_of(std::span<const std::int64_t> shape);

/// In bytes, of a read from the tensor's memory.
std::int64_t read_alignment(const Launch& op, const TensorSpec& tensor);
/// Throws InputError if one buffer is larger than any L1. It keeps a damaged row's loops short.
void require_room(const Launch& op, std::int64_t bytes);

/// A `memmove` on a RISC-V core, which takes words where both addresses allow it.
double memmove_cycles(KernelSet& kernels, std::int64_t from, std::int64_t to, std::int64_t bytes);
/// A RISC-V core stores a value in each word.
inline double fill_cycles(KernelSet& kernels, std::int64_t bytes) {
  return bytes > 0 ? as_real(bytes) / 4 * kernels.cost("fill.word") : 0;
}

/// Copies within a core's L1: by the NoC where they are aligned, and else by the core itself.
/// Those of the NoC pass no router, so they are simulated as one transfer.
class LocalCopies {
 public:
  LocalCopies(KernelSet& kernels, DataKernel& kernel, Core core, bool reads)
      : kernels_(kernels), kernel_(kernel), core_(core), reads_(reads) {}

  /// The addresses matter only for their alignment.
  void copy(std::int64_t from, std::int64_t to, std::int64_t bytes);
  /// Until all have arrived.
  void wait();

 private:
  void issue();

  KernelSet& kernels_;
  DataKernel& kernel_;
  Core core_;
  bool reads_;
  bool is_under_way_ = false;
  std::int64_t bytes_ = 0;
};

/// The stages that move their unit's page, and wait for it.
Pipeline::Stage page_reader(const PlacedTensor& tensor);
Pipeline::Stage page_writer(const PlacedTensor& tensor);

}  // namespace npe::detail::ops
