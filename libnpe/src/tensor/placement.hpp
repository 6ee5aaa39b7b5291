#pragma once

#include <vector>

#include "device/device.hpp"
#include "npe/program_builder.hpp"
#include "npe/tensor.hpp"

namespace npe::detail::tensor {

/// The cores that ttnn may use: all but a row or column that dispatches, unless Ethernet cores do.
Core usual_compute_grid(const device::Device& device);

/// Leaves a tensor in L1 only the cores that hold a shard.
void drop_idle_cores(TensorSpec& spec);

/// The cores that hold an interleaved tensor's pages in L1, in tt-metal's shuffled order.
std::vector<Core> l1_banks_of(Core grid);

/// A tensor with the place of each page.
struct PlacedTensor : TensorSpec {
  std::vector<Core> l1_banks;
  std::uint32_t dram_address = 0;

  Place place(std::int64_t page, std::int64_t offset_bytes = 0) const;
};

}  // namespace npe::detail::tensor
