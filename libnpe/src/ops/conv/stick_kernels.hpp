#pragma once

#include <span>

#include "ops/op.hpp"

// Small steps that the kernels of convolution, pooling and group norm share.
namespace npe::detail::ops {

inline Pass tilize_pass(std::int64_t tiles, std::int64_t width, DataType from, DataType to) {
  return {.name = "tilize",
          .math = Math::tilize,
          .tiles = tiles,
          .from = from,
          .to = to,
          .block = width};
}

/// The packer untilizes at most this many tiles of a row at once.
constexpr std::int64_t kWidestPackedUntilize = 8;

/// Older releases leave wider rows to the unpacker.
inline Pass untilize_pass(KernelSet& kernels, std::int64_t tiles, std::int64_t width, DataType from,
                          DataType to) {
  const bool is_slow = width > kWidestPackedUntilize && kernels.op.uses(OlderKernel::slow_untilize);
  return {.name = "untilize",
          .math = Math::untilize,
          .tiles = tiles,
          .from = from,
          .to = to,
          .block = is_slow ? width : divisors_of(width, kWidestPackedUntilize).front(),
          .vector_cycles = is_slow ? kernels.cost("untilize.slow_tile") : 0};
}

inline void choose_untilize(DeviceOp& op) {
  op.before_release(kernels::kFlushingRelease, OlderKernel::slow_untilize);
}

/// Whether `fold` takes these tiles as they are: its copies must be aligned, and L1 must hold a row
/// of patches that are that high.
inline bool folds_tiles(const Launch& op, const TensorSpec& input, std::int64_t patch_rows) {
  constexpr std::int64_t kAlignedBytes = 16;
  const std::int64_t bytes = input.side(0) * (input.type == DataType::float32 ? 4 : 2);
  const double sticks = (as_real(patch_rows) * as_real(input.side(1))) + (4 * kTileSide);
  return bytes % kAlignedBytes == 0 && sticks * as_real(bytes) <= op.device.constants.l1_op_bytes;
}

/// With `config_tensors_in_dram`, a kernel begins by reading its row's page of each table.
inline void read_tables(KernelSet& kernels, DataKernel& kernel, std::int64_t row,
                        std::span<const std::int64_t> page_bytes) {
  const Bank bank{static_cast<int>(row % std::max(1, kernels.assembler.bank_count()))};
  for (const std::int64_t bytes : page_bytes)
    kernel->read(bank, bytes, kernel.call(bytes, kernels.cost("read")));
  kernel->read_barrier();
}

}  // namespace npe::detail::ops
