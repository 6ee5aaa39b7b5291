#pragma once

#include <set>
#include <string>
#include <vector>

#include "ops/op.hpp"
#include "program/kernel_costs.hpp"
#include "program/program.hpp"
#include "support/thresholds.hpp"
#include "support/warnings.hpp"

namespace npe::detail::ops {

/// A run of some of an op's rounds. Any figure of the whole op is the samples' weighted sum.
struct Sample {
  double weight = 1;
  program::Program program;
};

struct LoweredOp {
  std::vector<Sample> samples;  ///< The longest first. A short op has one, with all its rounds.
  std::int64_t buffer_bytes = 0;
  std::int64_t tensor_bytes = 0;  ///< Both in the L1 of the fullest core.
  std::set<std::string> costs_used;
  Warnings warnings;
};

std::int64_t l1_tensor_bytes(const Op& op);

/// The programs that ttnn's kernels would run. `work` is what simulating may take, in transfers of
/// a tile. Throws InputError for a variant of the op that has no model.
LoweredOp lower(const Op& op, const program::KernelCosts& costs, double work = threshold::kOpWork);

/// Throws as lower() would, at the cost of one round.
void check_model(const Op& op, const program::KernelCosts& costs);

/// Throws InputError, with the bytes, if the op does not fit.
void check_l1_budget(const Op& op, const LoweredOp& lowered);

}  // namespace npe::detail::ops
