#pragma once

#include <vector>

#include "ops/op_call.hpp"

namespace npe::detail::ops {

struct TuningCandidate {
  Change change;
  double bound_cycles = 0;  ///< It cannot be faster.
  double likely_cycles = 0;
};

/// The program configs and memory layouts that ttnn would take, the likeliest to win first.
std::vector<TuningCandidate> tuning_candidates(const OpCall& call, bool change_layouts);

}  // namespace npe::detail::ops
