#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "engine/engine.hpp"
#include "engine/shared_state.hpp"

// Fabric routers and the links between chips.
//
// A packet is stored and forwarded at each router. Before it is written to a router it needs one of
// that link's buffer slots, and the slot's credit returns once the far router has passed the packet
// on. Packets that have crossed different numbers of links use different slots, which stands for
// the real fabric's dateline channels: no wait can close a circle.

namespace npe::detail {

class Ethernet {
 public:
  /// With `isolated`, each processor has the links to itself.
  Ethernet(SharedState& shared, Network& network, Outcome& outcome, bool isolated)
      : shared_(shared), network_(network), outcome_(outcome), isolated_(isolated) {}

  /// Starts a processor's send, whose first leg is `flight`, as soon as a slot is free.
  void send(std::uint32_t flight, const Transfer& call, Cycle now);

  void on_delivered(std::uint32_t id, Cycle now);
  void on_arrival(std::uint32_t passage, Cycle now);
  void on_credit(std::uint32_t buffer, Cycle now);

 private:
  // A packet's use of one Ethernet link, from taking a slot until the far router is done with it.
  struct Passage {
    StepRef step;
    Transfer call;
    std::uint32_t leg = 0;
    std::uint32_t buffer = 0;
    std::uint32_t previous = kNone;  // The passage that brought the packet here.
    int writes_left = 0;
  };

  struct Buffer {
    int free_slots = 0;
    std::deque<std::uint32_t> waiting;  // Transfers.
  };

  std::uint32_t add_leg(std::uint32_t passage, std::uint32_t leg);
  void start_towards_link(std::uint32_t id, const Transfer& call, std::uint32_t previous,
                          Cycle now);
  void submit(std::uint32_t transfer, Cycle now);
  void cross(std::uint32_t passage, Cycle now);
  void finish_write(std::uint32_t passage, Cycle now);

  SharedState& shared_;
  Network& network_;
  Outcome& outcome_;
  bool isolated_;
  Pool<Passage> passages_;
  std::vector<Buffer> buffers_;
  std::map<std::tuple<TileId, int, std::uint32_t>, std::uint32_t> buffer_ids_;
  std::map<std::pair<TileId, std::uint32_t>, double> link_clocks_;
  std::map<TileId, Cycle> contention_counted_until_;
};

}  // namespace npe::detail
