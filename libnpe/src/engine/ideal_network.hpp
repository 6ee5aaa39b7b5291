#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "engine/world.hpp"

namespace npe::detail {

/// The time from issue to completion of a transfer that has the chip to itself.
Cycle idle_cycles(const Flow& flow, const Transfer& transfer, const Constants& constants);

/// The `none` model. Each processor has its own copy of every port and DRAM channel, so its
/// transfers queue behind each other and never behind another processor's.
class IdealNetwork final : public Network {
 public:
  explicit IdealNetwork(World& world) : world_(world) {}
  void submit(std::uint32_t id, Cycle now) override;

 private:
  enum class Resource : std::uint8_t { commands, responses, dram, incoming_data, incoming_acks };

  /// When the transfer's processor next finds the resource free.
  double& clock(const Transfer& transfer, Resource resource, std::uint32_t index);

  // Looking three clocks up for every transfer took a fifth of this model's time.
  struct LastClocks {
    std::uint32_t processor = kNone;
    std::array<double*, 3> clocks{};
  };
  const LastClocks& clocks_of(const Transfer& transfer);

  World& world_;
  std::vector<LastClocks> last_clocks_;  // By flow.
  std::unordered_map<std::uint64_t, double> clocks_;
};

}  // namespace npe::detail
