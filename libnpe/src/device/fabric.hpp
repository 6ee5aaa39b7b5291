#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "device/constants.hpp"
#include "npe/types.hpp"

namespace npe::detail::device {

constexpr std::int64_t kWholePayload = -1;

/// 1D routing: go straight on, and deliver to `range` chips from `start_distance` onward.
struct LineReach {
  int start_distance = 1;
  int range = 1;
  auto operator<=>(const LineReach&) const = default;
};

/// 2D routing, with hops counted as the profiler writes them.
struct GridReach {
  int vertical_hops = 0;
  int east_hops = 0;
  int west_hops = 0;
  bool multicast = false;
  auto operator<=>(const GridReach&) const = default;
};

/// The shortest way to one chip, for hand-written programs. `link` picks among parallel links.
struct ChipReach {
  int chip = 0;
  int link = 0;
  auto operator<=>(const ChipReach&) const = default;
};

struct Mux {
  Coord core;
  Noc noc = Noc::noc0;
  auto operator<=>(const Mux&) const = default;
};

struct FabricTarget {
  Coord tile;
  std::int64_t bytes = kWholePayload;
  auto operator<=>(const FabricTarget&) const = default;
};

/// A crossing as a merged trace spells it out, by Ethernet tiles.
struct TracedCrossing {
  int parent = -1;
  int from_chip = 0;
  Coord from;
  int to_chip = 0;
  Coord to;
  bool delivers = false;
  auto operator<=>(const TracedCrossing&) const = default;
};

/// An atomic increment that follows a packet's data. Flushed, it waits until that is acknowledged.
enum class Increment : std::uint8_t { none, flushed, unflushed };

/// Where a packet between chips is sent.
struct FabricSend {
  int channel = 0;  ///< The Ethernet channel by which it leaves; unused with a ChipReach.
  std::variant<LineReach, GridReach, ChipReach> reach;
  std::optional<Mux> mux;
  std::vector<FabricTarget> targets;      ///< The same on every chip that receives.
  std::vector<TracedCrossing> path = {};  // NOLINT(readability-redundant-member-init)
  Increment increment = Increment::none;
  bool writes_only_header = false;  ///< To the first router, as bandwidth tests do.
  bool ends_at_first_word = false;  ///< Which latency tests poll for.
  auto operator<=>(const FabricSend&) const = default;
};

enum class Direction : std::uint8_t { north, east, south, west };

struct EthernetPort {
  int chip = 0;
  int channel = 0;
  auto operator<=>(const EthernetPort&) const = default;
};

/// One passage of a packet over an Ethernet link.
struct Crossing {
  int parent = -1;  ///< The crossing that brought the packet to `from.chip`; -1 at the sender.
  EthernetPort from;
  EthernetPort to;
  bool delivers = false;
  bool turns = false;  ///< From one dimension of a 2D fabric into the other.
  int plane = 0;       ///< Which of the parallel links.
};

/// What the routers' firmware was built for.
struct FabricMode {
  int dimensions = 1;  ///< 0: packets go only to neighbours.
  bool is_ring = false;
};

struct RouterSlots {
  int sender = 1;  ///< In each sender channel.
  int receiver = 1;
};

/// The most that fit into a router's memory, halving the senders' and the receiver's in turn.
RouterSlots router_slots(FabricMode mode, const Constants& constants);

/// How a system's chips are arranged. Chips stand row by row.
struct MeshLayout {
  int rows = 1;
  int columns = 1;
  std::vector<int> chips;
  bool wraps_rows = false;     ///< The last column is linked to the first.
  bool wraps_columns = false;  ///< The last row is linked to the first.
  /// A 1D packet that would leave the mesh at a corner turns along its edge instead.
  bool turns_at_corners = false;
};

struct PlanePort {
  int chip = 0;
  int plane = 0;
  Direction direction = Direction::north;
  int channel = 0;
};

/// The chips of a system and the Ethernet links between them. Routing throws InputError.
class Fabric {
 public:
  Fabric();
  Fabric(Fabric&&) noexcept;
  Fabric& operator=(Fabric&&) noexcept;
  ~Fabric();

  /// Links each port to the opposite one, in the same plane, of the neighbouring chip.
  void add_mesh(const MeshLayout& layout, const std::vector<PlanePort>& ports);
  /// For topologies that list their links. A link carries both directions.
  void add_link(EthernetPort one, EthernetPort other);
  /// A 1D packet that arrives on `arrival` goes on by `channel`.
  void add_forwarding(EthernetPort arrival, int channel);

  /// The crossings of a packet, parents first.
  std::vector<Crossing> route(int chip, const FabricSend& send) const;

  FabricMode mode() const { return mode_; }
  void set_mode(FabricMode mode) { mode_ = mode; }

  /// Column and row of each chip that is in a mesh.
  const std::map<int, Coord>& positions() const;

 private:
  struct Graph;
  std::unique_ptr<Graph> graph_;
  FabricMode mode_;
};

}  // namespace npe::detail::device
