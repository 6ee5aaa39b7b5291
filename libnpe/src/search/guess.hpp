#pragma once

#include "kernels/spread_traffic.hpp"
#include "ops/op.hpp"

namespace npe::detail::search {

/// What a device op's kernels show without being simulated.
struct Guess {
  /// The most of its busiest processor, its DRAM traffic and its busiest link. It is mostly short
  /// of the op's time, and by much the same for ops that are alike.
  double cycles = 0;
  std::int64_t buffer_bytes = 0;
  bool is_unchecked = false;  ///< No measurement vouches for a part of its model.
};

/// Throws InputError where ttnn would refuse the op, or if it has no model.
Guess guess_of(const ops::DeviceOp& op, const kernels::SpreadTraffic& traffic);

/// Without even lowering it.
double guessed_conversion_cycles(const TensorSpec& from, const TensorSpec& to,
                                 const device::Device& device);

}  // namespace npe::detail::search
