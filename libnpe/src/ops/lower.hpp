#pragma once

#include <set>
#include <string>
#include <vector>

#include "ops/op.hpp"
#include "program/sampling.hpp"

namespace npe::detail::ops {

struct LoweredOp {
  std::vector<program::Sample> samples;  ///< A short device op has one, with all its rounds.
  std::int64_t l1_bytes = 0;             ///< Of its buffers and tensors, on the fullest core.
  std::set<std::string> costs_used;
  Warnings warnings;
};

/// The device ops that ttnn runs for the call, in their order. None if it is one itself.
std::vector<npe::Op> parts_of(const DeviceOp& op);

/// The programs that ttnn's kernels would run. Throws InputError for a call that has no model, or
/// that ttnn would refuse.
LoweredOp lower(const DeviceOp& op, const program::KernelCosts& costs, program::Budget budget);

/// Throws as lower() would for a variant that has no model, at the cost of one round.
void check_model(const DeviceOp& op);

}  // namespace npe::detail::ops
