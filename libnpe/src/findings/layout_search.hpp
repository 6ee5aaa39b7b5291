#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "whatif/change.hpp"

namespace npe::detail::findings {

/// Who exchanges how much data with whom, with all chips laid over each other.
struct TrafficMatrix {
  struct Sender {
    std::string proc;
    device::TileId tile = 0;
    TransferKind kind =
        TransferKind::read;  ///< A processor's reads and writes choose their NoCs apart.
    Noc noc = Noc::noc0;
  };
  struct Entry {
    std::size_t sender = 0;
    device::TileId target = 0;
    double flits = 0;
  };

  explicit TrafficMatrix(const program::Program& program);

  const device::Device& device;
  std::vector<Sender> senders;
  std::vector<Entry> entries;
  /// Workers that may trade places. Those in a multicast may not, since it needs a rectangle.
  std::vector<device::TileId> free_tiles;
};

struct Freedom {
  bool place = true;
  bool noc = true;
};

/// A layout that spreads the traffic evenly over the links, as changes to the program.
std::vector<Change> anneal_layout(const TrafficMatrix& traffic, Freedom freedom, std::uint32_t seed,
                                  std::int64_t attempt, const std::function<void()>& check);

}  // namespace npe::detail::findings
