#pragma once

#include <map>
#include <string>
#include <vector>

#include "npe/op.hpp"
#include "program/kernel_costs.hpp"

namespace npe::detail::calibration {

struct MeasuredOp {
  npe::Op op;
  double cycles = 0;
  bool ends_with_math = false;  ///< Its timer stopped when the last compute engine did.
};

/// What the op's timer would show. `work` is as for lower().
double timed_cycles_of(const MeasuredOp& measured, const program::KernelCosts& costs, Model model,
                       double work, const Control& control);

/// Fits the `op.` costs that the ops depend on, from those of the first. The progress of `control`
/// is the number of simulations done so far.
std::map<std::string, double> fit_op_costs(const std::vector<MeasuredOp>& ops, int rounds,
                                           const Control& control);

}  // namespace npe::detail::calibration
