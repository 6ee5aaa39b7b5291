#pragma once

#include <array>
#include <memory_resource>
#include <unordered_map>
#include <vector>

#include "engine/shared_state.hpp"

namespace npe::detail::engine {

/// The time from issue to completion of a transfer that has the chip to itself.
Cycle idle_cycles(const Flow& flow, const Flight& transfer, const device::Constants& constants);

/// The `none` model. Each processor has its own copy of every port, L1 and DRAM channel, so its
/// transfers queue behind each other and never behind another processor's.
class IdealNetwork final : public Carrier {
 public:
  explicit IdealNetwork(SharedState& shared)
      : shared_(shared), nocs_used_(shared.program.processors.size()) {}
  bool submit(std::uint32_t id, Cycle now) override;
  /// The data has passed its source, or would have if the L1s at its ends had no limit.
  bool handle(SimEvent event, Cycle now) override {
    if (event.kind() == EventKind::source) resume(event.id(), now);
    return event.kind() == EventKind::source;
  }

 private:
  enum class Resource : std::uint8_t {
    commands,
    responses,
    dram,
    incoming_data,
    incoming_acks,
    l1
  };

  /// When the transfer's processor next finds the resource free.
  double& clock(const Flight& transfer, Resource resource, std::uint32_t index);

  // Looking the clocks up for every transfer would take a fifth of this model's time.
  struct LastClocks {
    std::uint32_t processor = program::kNone;
    std::array<double*, 3> clocks{};
    std::array<double*, 2> l1_clocks{};  // Null at DRAM.
  };
  const LastClocks& clocks_of(const Flight& transfer);

  void resume(std::uint32_t id, Cycle now);
  void finish(std::uint32_t id, Cycle departed, Cycle delay);

  SharedState& shared_;
  std::vector<std::uint8_t> nocs_used_;   // By processor, a bit for each NoC.
  ReusedVector<LastClocks> last_clocks_;  // By flow.
  std::pmr::monotonic_buffer_resource clock_memory_;
  std::pmr::unordered_map<std::uint64_t, double> clocks_{8 * nocs_used_.size(), &clock_memory_};
};

}  // namespace npe::detail::engine
