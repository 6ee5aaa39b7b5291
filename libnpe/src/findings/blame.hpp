#pragma once

#include <vector>

#include "findings/critical_path.hpp"

namespace npe::detail::findings {

/// Names the resource that held a transfer up. Where it queued would mislead, since a full resource
/// backs traffic up over the links before it; so the busiest one on its way is blamed.
class Blame {
 public:
  /// Only `flows` can be asked about.
  Blame(const run::Run& run, const std::vector<std::uint32_t>& flows);

  Culprit busiest_on_way(std::uint32_t flow, Cycle start, Cycle end) const;
  Culprit busiest_crossing(const program::Transfer& send) const;

 private:
  std::uint32_t channel_behind(device::LinkId port) const;

  const run::Run& run_;
  std::vector<std::uint32_t> row_of_link_;
  std::vector<engine::FlitsByWindow> link_flits_;  // By row.
  std::vector<engine::FlitsByWindow> channel_flits_;
};

}  // namespace npe::detail::findings
