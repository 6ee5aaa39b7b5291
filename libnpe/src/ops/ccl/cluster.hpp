#pragma once

#include "ops/op.hpp"

// The ways in which ttnn's collectives move data along a line or a ring of chips.
namespace npe::detail::ops {

/// What the workers of every collective do.
class FabricWorker {
 public:
  FabricWorker(KernelSet& kernels, int chip, int link, std::optional<Core> mux = std::nullopt);

  std::int64_t tiles_per_packet() const { return tiles_per_packet_; }
  /// How many chips lie that way, which is +1 or -1. Round a ring, each way has its half.
  int chips_toward(int direction) const;
  /// To the chips from `first_hop` to `last_hop` that way.
  device::FabricSend toward(int direction, int first_hop, int last_hop) const;
  /// One packet, of pages that follow each other.
  void send_pages(DataKernel& kernel, device::FabricSend send, const PlacedTensor& to,
                  std::int64_t first, std::int64_t count) const;
  void signal(DataKernel& kernel, device::FabricSend send, const std::string& semaphore,
              Core core) const;
  void connect(DataKernel& kernel) const;
  void disconnect(DataKernel& kernel) const;

 private:
  KernelSet& kernels_;
  int chip_;
  int link_;
  std::optional<device::Mux> mux_;
  std::int64_t tiles_per_packet_;
};

/// Each chip stores a slice that arrives, and reads it back to pass it on.
void lower_forwarded_collective(KernelSet& kernels, int workers);
/// Each chip multicasts its slice to all the others.
void lower_multicast_gather(KernelSet& kernels);
/// Each chip sends every slice straight to the chip that sums it.
void lower_one_shot_scatter(KernelSet& kernels);

}  // namespace npe::detail::ops
