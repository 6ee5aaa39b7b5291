#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "device/system.hpp"
#include "program/step.hpp"

namespace npe::detail::program {

constexpr std::int64_t kMaxSteps = 20'000'000;
constexpr std::int64_t kMaxTransferBytes = std::int64_t{1} << 40U;

struct StepTimes {
  Cycle entered = 0;  ///< After the step's computing, before its call.
  Cycle left = 0;
};

struct Processor {
  device::TileId tile = 0;
  std::string name;
  Cycle start = 0;
  std::vector<Step> steps;  ///< The last only computes. Read rolled ones with a StepCursor.
  bool is_rolled = false;   ///< Its steps hold loops or page walks.
};

/// Steps are numbered in the order in which they run, as if loops were unrolled.
struct StepRef {
  std::uint32_t processor = kNone;
  std::uint32_t step = 0;
  auto operator<=>(const StepRef&) const = default;
};

struct Rectangle {
  Coord first;  ///< The corner at which the NoC's direction of travel enters.
  Coord last;
  std::vector<device::TileId> receivers;
};

/// One stretch of a packet's way to other chips.
struct Leg {
  int parent = -1;  ///< An earlier leg. Only the first, the processor's own write, has none.
  device::TileId from = 0;
  device::TileId to = 0;
  Noc noc = Noc::noc0;
  std::int64_t bytes = -1;  ///< Negative: the whole payload.
  int crossing = 0;         ///< For an Ethernet leg, 1 plus the links already crossed; else 0.
  bool delivers = false;
  bool goes_straight_on = false;  ///< It forwards the packet within one line or ring.
  device::Increment increment = device::Increment::none;
  std::uint8_t router_vc = kDefaultVc;  ///< Of the writes of the router that it ends at.

  std::int64_t bytes_of(const Transfer& send) const { return bytes < 0 ? send.bytes : bytes; }
};

/// Takes the next page of a DRAM buffer each time that its step runs.
struct PageWalk {
  std::uint32_t buffer = 0;  ///< Each processor has its own place in each buffer.
  std::int64_t shard_pages = 1;
  std::optional<std::int64_t> jump_to_page;
  std::uint32_t first_byte = 0;
};

/// A circular buffer of one core.
struct Queue {
  std::string name;
  std::int64_t slots = 0;
  // Changes make a producer reserve earlier, or a consumer pop later, by this many slots, in calls
  // of `batch_slots` each.
  std::int64_t early_slots = 0;
  std::int64_t late_slots = 0;
  std::int64_t batch_slots = 1;

  /// Holds as many of the larger batches as it held before, and never leaves less room.
  std::int64_t capacity() const {
    const std::int64_t batches = slots / batch_slots;
    return slots + std::max(early_slots + late_slots, batches * std::max(early_slots, late_slots));
  }
};

struct Zone {
  std::string name;
};

struct Program;

/// Another op that runs on other cores at the same time. The engine runs it too, and reports only
/// what it does to this one.
struct Neighbour {
  std::string name;
  std::shared_ptr<const Program> program;
  Cycle start = 0;  ///< Its cycle 0, on this program's clock. May be negative.
};

/// All of a program but its processors, whose steps are most of its size.
struct ProgramFrame {
  device::System system;
  std::vector<int> chips;  ///< The device id of each chip index, ascending.
  std::vector<Rectangle> rectangles;
  std::vector<std::vector<Leg>> routes;
  bool has_2d_routes = false;  ///< Only the 2D firmware can follow one of them.
  std::vector<PageWalk> page_walks;
  std::vector<Queue> queues;
  std::vector<Zone> zones;
  std::vector<std::string> semaphore_names;  ///< For messages; may be shorter than the ids used.
  bool is_open_loop = false;  ///< Transfers start at fixed times, and never hold up a processor.
  std::map<std::string, double> set_constants;  ///< By changes. They hold on any later device too.
  std::vector<Neighbour> neighbours;

  const device::Device& device() const { return system.device; }
  device::FabricMode fabric_mode() const {
    const device::FabricMode mode = system.fabric->mode();
    return {has_2d_routes ? 2 : mode.dimensions, mode.is_ring};
  }
  int chip_of(device::TileId tile) const { return chips[device().chip_index(tile)]; }
  const Rectangle& rectangle(const Transfer& multicast) const {
    return rectangles[static_cast<std::size_t>(std::get<RectangleId>(multicast.target))];
  }
  const std::vector<Leg>& route(const Transfer& send) const {
    return routes[static_cast<std::size_t>(std::get<RouteId>(send.target))];
  }
};

struct Program : ProgramFrame {
  std::vector<Processor> processors;
};

/// Makes each processor's write barriers, but for its last, wait only until the writes have left.
/// Returns whether there was any.
inline bool turn_barriers_into_flushes(Program& program) {
  bool found = false;
  for (Processor& processor : program.processors) {
    bool writes_later = false;
    for (Step& step : std::views::reverse(processor.steps)) {
      writes_later |= step.is<Transfer>() && step.as<Transfer>()->kind == TransferKind::write;
      auto* barrier = step.as<Barrier>();
      if (barrier == nullptr || barrier->awaited != Awaited::writes || !writes_later) continue;
      barrier->awaited = Awaited::departures;
      found = true;
    }
  }
  return found;
}

/// Calls `visit` with a reference to every tile that the program names.
template <class SomeProgram, class Visit>
void for_each_tile(SomeProgram& program, const Visit& visit) {
  for (auto& processor : program.processors) {
    visit(processor.tile);
    for (auto& step : processor.steps) {
      auto* transfer = std::get_if<Transfer>(&step.effect);
      if (auto* tile = transfer ? std::get_if<device::TileId>(&transfer->target) : nullptr)
        visit(*tile);
    }
  }
  for (auto& rectangle : program.rectangles) std::ranges::for_each(rectangle.receivers, visit);
  for (auto& legs : program.routes) {
    for (auto& leg : legs) {
      visit(leg.from);
      visit(leg.to);
    }
  }
}

}  // namespace npe::detail::program
