#pragma once

#include <cstdint>
#include <vector>

#include "run/run.hpp"

namespace npe::detail::run {

/// Load during one window of time, as a percentage of capacity.
struct LinkLoad {
  double demand_pct = 0;
  double util_pct = 0;
  double multicast_util_pct = 0;
};

/// Steps through a run's transfers in equal windows. A transfer's flits are spread evenly over its
/// stay on each link, and it demands its uncontended rate for all of that stay.
class LoadOverTime {
 public:
  LoadOverTime(const Run& run, Cycle window_cycles);

  /// Windows must be asked for in ascending order.
  void move_to(std::int64_t window);

  /// Indices into Outcome::transfers.
  const std::vector<std::uint32_t>& active_records() const { return active_; }
  const std::vector<device::LinkId>& loaded_links() const { return loaded_; }
  const LinkLoad& load(device::LinkId link) const { return loads_[link]; }

 private:
  void add(const engine::TransferRecord& record, double window_start);

  const Run& run_;
  Cycle window_cycles_;
  std::vector<std::uint32_t> by_start_;
  std::size_t started_ = 0;
  std::vector<std::uint32_t> active_;
  std::vector<device::LinkId> loaded_;
  std::vector<LinkLoad> loads_;
};

}  // namespace npe::detail::run
