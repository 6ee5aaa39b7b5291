#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "device/constants.hpp"

namespace npe::detail::engine {

/// One direction of a link between chips. It carries packets, and the credits for the other's.
class EthernetWire {
 public:
  struct Use {
    double start = 0;
    double cycles = 0;
    double arrival = 0;
  };

  /// It holds one packet besides that which it is sending, and is ready for the next from then.
  double ready() const { return ready_; }

  Use carry_packet(std::int64_t payload_bytes, double now, const device::Constants& constants) {
    const double bytes = static_cast<double>(payload_bytes) + constants.fabric_header_bytes;
    const double frames = std::ceil(bytes / constants.ethernet_frame_bytes);
    const double cycles = (bytes + (frames * constants.ethernet_frame_overhead_bytes)) /
                          constants.ethernet_bytes_per_cycle;
    // A send is set up while the wire carries the one before.
    Use use{std::max(free_, now), std::max(cycles, constants.ethernet_send_cycles)};
    use.arrival = use.start + cycles + latency_cycles(constants);
    ready_ = use.start;
    free_ = use.start + use.cycles;
    return use;
  }

  /// A credit goes ahead of the packets that wait.
  void carry_credit(double now, const device::Constants& constants) {
    free_ = std::max(free_, now) + constants.fabric_credit_cycles;
  }

  static double latency_cycles(const device::Constants& constants) {
    return constants.ethernet_send_cycles + constants.ethernet_latency_cycles;
  }

 private:
  double free_ = 0;
  double ready_ = 0;
};

}  // namespace npe::detail::engine
