#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <memory>
#include <vector>

#include "device/routing.hpp"
#include "program/program.hpp"

namespace npe::detail::engine {

/// Most flows have one target.
template <class Item>
using ByTarget = boost::container::small_vector<Item, 1>;

/// Everything that the transfers between one pair of tiles have in common.
struct Flow {  // NOLINT(bugprone-exception-escape): Boost's moves are not marked noexcept.
  TransferKind kind = TransferKind::read;
  Noc noc = Noc::noc0;
  std::uint8_t vc = 0;
  device::TileId issuer = 0;
  ByTarget<device::TileId> targets;
  ByTarget<Cycle> target_cycles;               ///< A head flit's flight to each.
  std::vector<device::Hop> outbound;           ///< For a unicast.
  std::vector<device::Branch> tree;            ///< For a multicast.
  ByTarget<std::vector<device::Hop>> replies;  ///< From each target.
  std::vector<device::LinkId> data_links;

  /// DRAM channels, numbered chip after chip; kNone for L1.
  std::uint32_t source_channel = program::kNone;
  std::uint32_t sink_channel = program::kNone;
  double link_cycles_per_flit = 0;
  double source_cycles_per_flit = 0;
  double sink_cycles_per_flit = 0;

  Cycle outbound_cycles = 0;  ///< Of a head flit, to the farthest target.
  Cycle reply_cycles = 0;     ///< What the slowest round trip adds to that.
  Cycle service_cycles = 0;   ///< At the target, before it replies.
  double request_cycles = 0;  ///< The shortest interval between reads at the target.
  Cycle reservation_cycles = 0;

  device::TileId source() const { return kind == TransferKind::read ? targets.front() : issuer; }
  Cycle delivery_latency_cycles() const { return reservation_cycles + outbound_cycles; }
  Cycle data_flight_cycles() const {
    return kind == TransferKind::read ? reply_cycles : outbound_cycles;
  }
};

/// How a transfer is cut up. Every packet has one header flit more.
struct Packets {
  std::int64_t count = 1;
  std::int32_t data_flits_each = 0;
  std::int32_t data_flits_in_last = 0;

  std::int64_t data_flits() const { return ((count - 1) * data_flits_each) + data_flits_in_last; }
  std::int64_t flits() const { return data_flits() + count; }
};

Packets cut_into_packets(std::int64_t bytes, std::int64_t packet_bytes,
                         const device::Constants& constants);

inline Packets packets_of(const program::Transfer& transfer, const device::Constants& constants) {
  return cut_into_packets(transfer.atomic ? 0 : transfer.bytes, transfer.packet_bytes, constants);
}

/// How long the source's memory and port take to put the packets on an idle network.
double source_cycles(const Flow& flow, const Packets& packets);

class FlowStore;

/// Numbers the flows of one simulation. It makes each on first use, so cost follows traffic and not
/// the size of the system, and not at all if the thread's last simulations have made it.
class Flows {
 public:
  explicit Flows(const program::Program& program);
  Flows(const Flows&) = delete;
  Flows& operator=(const Flows&) = delete;
  ~Flows();

  /// `target` is a tile, or a multicast's rectangle.
  std::uint32_t find(TransferKind kind, Noc noc, std::uint8_t vc, device::TileId issuer,
                     std::uint32_t target);

  /// A send begins as a write to the first stop of its route.
  std::uint32_t first_of(const program::Transfer& transfer, device::TileId issuer) {
    if (transfer.kind == TransferKind::send) {
      return find(TransferKind::write, transfer.noc, transfer.vc, issuer,
                  program_.route(transfer).front().to);
    }
    return find(
        transfer.kind, transfer.noc, transfer.vc, issuer,
        std::visit([](auto id) { return static_cast<std::uint32_t>(id); }, transfer.target));
  }

  const Flow& operator[](std::uint32_t id) const { return *flows_[id]; }
  std::uint32_t size() const { return static_cast<std::uint32_t>(flows_.size()); }

 private:
  Flow make(TransferKind kind, Noc noc, std::uint8_t vc, device::TileId issuer,
            std::uint32_t target) const;
  void set_paths(Flow& flow, std::uint32_t target) const;
  void set_memories(Flow& flow) const;

  const program::Program& program_;
  const device::Device& device_;
  std::unique_ptr<FlowStore> store_;
  std::vector<const Flow*> flows_;
};

}  // namespace npe::detail::engine
