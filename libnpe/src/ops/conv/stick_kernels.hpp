#pragma once

#include <span>

#include "ops/op.hpp"

// Small steps that the kernels of convolution, pooling and group norm share.
namespace npe::detail::ops {

inline Pass tilize_pass(std::int64_t tiles, std::int64_t width, DataType from, DataType to) {
  return {.name = "tilize", .math = Math::tilize, .tiles = tiles, .from = from, .to = to, .block = width};
}
inline Pass untilize_pass(std::int64_t tiles, std::int64_t width, DataType from, DataType to) {
  return {.name = "untilize", .math = Math::untilize, .tiles = tiles, .from = from, .to = to, .block = width};
}

/// With `config_tensors_in_dram`, a kernel begins by reading its row's page of each table.
inline void read_tables(KernelSet& kernels, DataKernel& kernel, std::int64_t row,
                        std::span<const std::int64_t> page_bytes) {
  const Bank bank{static_cast<int>(row % std::max(1, kernels.assembler.bank_count()))};
  for (const std::int64_t bytes : page_bytes)
    kernel->read(bank, bytes, kernel.call(bytes, kernels.cost("read")));
  kernel->read_barrier();
}

/// Multicasts `bytes`, if any, and then raises a semaphore on each of those cores.
inline void multicast_and_signal(DataKernel& kernel, CoreRange cores, std::int64_t bytes,
                                 const std::string& semaphore, bool loops_back = false) {
  TransferOptions options = kernel.direct_call(bytes);
  options.loopback = loops_back;
  options.linked = true;
  if (bytes > 0) kernel->multicast(cores.first, cores.last, bytes, options);
  options.linked = false;
  options.signal = semaphore;
  kernel->multicast(cores.first, cores.last, program::kSignalBytes, options);
  if (loops_back) kernel->wait(semaphore);
}

}  // namespace npe::detail::ops
