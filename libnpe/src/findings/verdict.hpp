#pragma once

#include "findings/critical_path.hpp"

namespace npe::detail::findings {

/// The bottleneck is the critical path's largest share, at the place with most of that share.
struct Verdict {
  Culprit culprit;
  Bottleneck bottleneck;
  std::vector<PathShare> shares;  ///< The largest first. They sum to the predicted time.
  /// Of that time: padding, and long recorded gaps that are taken for computing for want of a
  /// cause.
  double unexplained_share = 0;
};

Verdict find_verdict(const run::Run& run);

/// The shares, and when and in which zone the bottleneck holds the path up. There is no advice yet.
Findings describe_path(const run::Run& run);

}  // namespace npe::detail::findings
