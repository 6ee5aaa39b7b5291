#pragma once

#include <cstdint>
#include <vector>

#include "engine/dram_controller.hpp"
#include "engine/reservations.hpp"
#include "engine/routers.hpp"
#include "engine/shared_state.hpp"

// The NIUs and memories around the routers, for the `fast` and `detailed` models.
//
// An NIU has three sources, each sending one packet at a time: its tile's commands, its responses
// to reads, and its acknowledgements. Data leaves no faster than its memory delivers it. A target
// holds only so many unanswered reads; the rest wait in the routers, and in the end block their
// issuers. A tile's L1 has one clock for both NoCs, where arriving data goes first and slows what
// the tile sends.
//
// A small transfer from a tile to itself meets nothing if its NIU is idle. The `fast` model then
// works its times out at once, and moves no packet.
//
// A cycle's commands are taken after its other events, tile by tile. So the traffic depends only on
// what is issued when, and not on the order in which a driver happens to come to it.

namespace npe::detail::engine {

class FlitNetwork final : public Carrier, private Terminals {
 public:
  FlitNetwork(SharedState& shared, Model model);

  bool submit(std::uint32_t id, Cycle now) override;
  bool handle(SimEvent event, Cycle now) override {
    if (event.kind() == EventKind::lane) {
      routers_.forward(event.id(), now);
    } else if (event.kind() == EventKind::source) {
      start_packet(event.id(), now);
    } else if (event.kind() == EventKind::arbiter) {
      routers_.arbitrate(event.id(), now);
    } else {
      return false;
    }
    return true;
  }
  bool take_commands(Cycle now) override {
    if (commands_.empty()) return false;
    take_first_commands(now);
    return true;
  }

  Routers& routers() { return routers_; }
  DramController& dram(std::uint32_t channel) { return drams_[channel - shared_.first_channel()]; }
  std::int64_t delivered_flits() const { return delivered_flits_; }
  Cycle backoff_cycles() const { return reservations_.backoff_cycles(); }

 private:
  enum class PacketKind : std::uint8_t { request, response, data, ack };
  enum SourceKind : std::uint8_t { kCommands, kResponses, kAcks, kSourcesPerNiu };

  struct Packet {
    std::uint32_t transfer = 0;
    std::uint32_t next = program::kNone;  // In its source's queue.
    std::uint32_t path = 0;
    std::int32_t data_flits = 0;
    std::int32_t receivers_left = 1;
    PacketKind kind = PacketKind::request;
    bool first = false;
    bool last = false;
    Cycle available = 0;
  };

  struct Source {
    std::uint32_t first = program::kNone;
    std::uint32_t last = program::kNone;
    LaneId own_entry = program::kNone;
    LaneId entry = program::kNone;  // Of the packet being sent: `own_entry`, or a tree's.
    std::int32_t flits_left = 0;
    bool busy = false;
    Cycle free = 0;
    std::uint32_t channel = program::kNone;
    std::uint32_t path = 0;
    double cycles_per_flit = 0;
  };

  struct Niu {
    device::TileId tile = 0;
    double l1_clock = 0;
    double request_clock = 0;
    int pending_reads = 0;
    std::vector<LaneId> closed_exits;
  };

  // What the routers and NIUs know a flow by.
  struct FlowPaths {
    std::uint32_t issuer_niu = program::kNone;
    std::uint32_t outbound = 0;  // A path, or a tree's entry.
    std::uint32_t first_reply = 0;
  };
  struct Reply {
    std::uint32_t niu = 0;
    std::uint32_t path = 0;
  };

  struct Command {
    device::TileId tile = 0;
    std::uint32_t processor = 0;
    std::uint32_t flight = 0;
  };

  bool copy_within_tile(std::uint32_t id, Cycle now);
  void take_first_commands(Cycle now);
  std::uint32_t niu_at(device::TileId tile, Noc noc);
  void add_paths(std::uint32_t flow);
  std::uint32_t next_packet(std::uint32_t id, Cycle now);
  void enqueue(std::uint32_t source, std::uint32_t packet, Cycle now);
  void start_packet(std::uint32_t source, Cycle now);
  void offer_unit(std::uint32_t source, bool head, Cycle earliest);
  Cycle fetch_from_l1(std::uint32_t source, int data_flits, bool head, Cycle available,
                      Cycle earliest);
  DramController::Address address_of(const Packet& packet, bool head) const;
  void finish_packet(std::uint32_t source, Cycle end, Cycle now);

  void sent(std::uint32_t source, Unit unit, Cycle start, Cycle now) override;
  Cycle receive(LaneId exit, device::LinkId link, std::uint32_t receiver, Unit unit, Cycle start,
                Cycle now) override;
  Cycle birth_of(Unit unit) const override {
    return shared_.flights[packets_[unit.packet()].transfer].issued;
  }
  Cycle store_in_l1(device::TileId tile, int flits, Cycle start);
  Cycle after_partial_write(const Packet& packet, Unit unit, Cycle start) const;
  Cycle take_request(Niu& niu, const Flow& flow, Cycle start) const;
  Cycle receive_request(LaneId exit, std::uint32_t packet, Cycle start, Cycle now);
  Cycle receive_data(device::TileId tile, std::uint32_t receiver, Unit unit, Cycle start,
                     Cycle now);
  void count_arrival(std::uint32_t id, Cycle time);

  SharedState& shared_;
  int unit_flits_;
  Cycle niu_cycles_;
  double l1_cycles_per_flit_;
  double l1_slack_cycles_;
  Routers routers_;
  Reservations reservations_;
  Pool<Packet> packets_;
  std::vector<std::uint32_t> niu_of_tile_;
  std::vector<Niu> nius_;
  std::vector<Source> sources_;
  std::vector<DramController> drams_;
  // By tile: when its L1 is next free, and when it would be if it only took data in.
  std::vector<double> l1_clocks_;
  std::vector<double> l1_intake_clocks_;
  std::vector<FlowPaths> paths_;
  std::vector<Reply> replies_;
  std::vector<Command> commands_;  // Of this cycle, in order of tile and processor.
  std::int64_t delivered_flits_ = 0;
};

}  // namespace npe::detail::engine
