#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// A core's place among those that share one head's K and V. The first reads them, and either
/// multicasts them along its row or passes them to the next, and so on.
struct ChainLink {
  std::int64_t head =
      -1;  ///< Counted over all batches. A core is in the chain of one head at most.
  std::optional<Core> from;
  std::optional<Core> to;
  std::int64_t forwarded_chunks = 0;  ///< For how many of its Q chunks the next core listens.
  std::optional<CoreRange> multicast;
  std::int64_t receivers = 0;
};

/// One for each share. A share's units are Q chunks, of which each head has `chunks_per_head`.
std::vector<ChainLink> plan_chains(const Launch& op, const Shares& shares,
                                   std::int64_t chunks_per_head);

}  // namespace npe::detail::ops
