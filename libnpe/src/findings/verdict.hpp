#pragma once

#include "findings/critical_path.hpp"

namespace npe::detail {

/// The bottleneck is the critical path's largest share, at the place with most of that share.
struct Verdict {
  Culprit culprit;
  Bottleneck bottleneck;
  std::vector<PathShare> shares;  ///< The largest first. They sum to the predicted time.
};

Verdict find_verdict(const Run& run);

/// The shares, and when and in which zone the bottleneck holds the path up. There is no advice yet.
Findings describe_path(const Run& run);

}  // namespace npe::detail
