#pragma once

#include <vector>

#include "run/run.hpp"

namespace npe::detail {

/// A stretch of the critical path.
struct PathLeg {
  StepRef from;
  StepRef to;
  /// If so, `from` is a transfer or signal that `to` waited for. Else one processor ran from the
  /// end of one step until it had made the call of the other.
  bool is_release = false;
  Cycle start = 0;
  Cycle end = 0;
};

/// The longest chain of dependencies, in order. Its legs join up from cycle 0 to the op's end.
/// `from.processor` is kNone in the first. Needs step times and transfers.
std::vector<PathLeg> find_critical_path(const Run& run);

}  // namespace npe::detail
