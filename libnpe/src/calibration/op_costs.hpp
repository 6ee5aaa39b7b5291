#pragma once

#include <map>
#include <string>
#include <vector>

#include "npe/op.hpp"

namespace npe::detail::calibration {

struct MeasuredOp {
  npe::Op op;
  bool ends_with_math = false;  ///< Its timer stopped when the last compute kernel did.
};

/// What the op's timer would show.
double timed_cycles_of(const MeasuredOp& measured, Model model, const Control& control);

/// For those of the named costs that the op's time depends on: by what share that grows, for each
/// share by which the cost does. It comes from short samples.
std::map<std::string, double> cost_slopes(const MeasuredOp& measured,
                                          const std::vector<std::string>& names,
                                          const Control& control);

}  // namespace npe::detail::calibration
