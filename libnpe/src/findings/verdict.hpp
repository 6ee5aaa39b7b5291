#pragma once

#include "findings/critical_path.hpp"

namespace npe::detail::findings {

/// Begins the name of an Ethernet link whose routers are busier than its wire.
constexpr std::string_view kRoutersOf = "the routers of ";

/// A kind of cause, with its busiest or most blamed place.
struct Suspect {
  Cause cause = Cause::compute;
  Bottleneck named;
  double busy_share = 0;  ///< Of the op's time, for the busiest place of that kind.
};

/// The bottleneck is the critical path's largest share, at the place with most of that share.
struct Verdict {
  Culprit culprit;
  Bottleneck bottleneck;
  std::vector<PathShare> shares;  ///< The largest first. They sum to the predicted time.
  /// Of that time: padding, and long recorded gaps that are taken for computing for want of a
  /// cause.
  double unexplained_share = 0;
  /// Those of the shares in their order, and then the kinds that are at work off the path.
  std::vector<Suspect> suspects = {};  // NOLINT(readability-redundant-member-init)
};

/// Links and ports are both a flit wide, so they count as one resource.
inline bool are_alike(Cause one, Cause other) {
  const auto is_noc = [](Cause cause) { return cause == Cause::link || cause == Cause::endpoint; };
  return one == other || (is_noc(one) && is_noc(other));
}

/// `first`, as binding only together with `second`.
Bottleneck together(Bottleneck first, const Suspect& second);

Verdict find_verdict(const run::Run& run);

/// The shares, and when and in which zone the bottleneck holds the path up. There is no advice yet.
Findings describe_path(const run::Run& run);

}  // namespace npe::detail::findings
