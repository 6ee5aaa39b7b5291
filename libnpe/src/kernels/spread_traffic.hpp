#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "device/routing.hpp"

namespace npe::detail::kernels {

/// The bytes that one core moves to or from an interleaved tensor.
struct SpreadFlow {
  device::TileId tile = 0;
  Noc noc = Noc::noc0;
  bool reads = true;
  bool is_l1 = false;
  double bytes = 0;
};

/// About how long the busiest link takes over flows that reach all banks evenly.
/// Safe to share between threads.
class SpreadTraffic {
 public:
  SpreadTraffic(device::Device device, Core grid) : device_(std::move(device)), grid_(grid) {}

  device::TileId tile_of(Core core) const;
  double busiest_link_cycles(const std::vector<SpreadFlow>& flows) const;

 private:
  using Shares = std::vector<std::pair<device::LinkId, double>>;
  const Shares& shares_of(const SpreadFlow& flow) const;

  device::Device device_;
  Core grid_;
  std::vector<int> columns_ = device_.worker_columns();
  std::vector<int> rows_ = device_.worker_rows();
  mutable std::mutex mutex_;
  mutable std::map<std::tuple<device::TileId, Noc, bool, bool>, Shares> shares_;
};

}  // namespace npe::detail::kernels
