#pragma once

#include <vector>

#include "trace/trace.hpp"

namespace npe::detail::trace {

/// Adds up the normalised traces of calls that are samples of one kernel. They have the same
/// records, at times that only jitter sets apart, and their mean has less of that.
class MeanTrace {
 public:
  explicit MeanTrace(Trace first) : first_(std::move(first)) {}

  /// Each is compared with the first, so that calls which grow slower bit by bit do not all pass.
  bool add_if_alike(const Trace& trace);
  const Trace& first() const { return first_; }
  /// The first, with the mean times.
  Trace take() &&;

 private:
  Trace first_;
  std::vector<Cycle> later_cycles_;  // By time: the sum of how much later the others have it.
  std::int64_t count_ = 1;
};

}  // namespace npe::detail::trace
