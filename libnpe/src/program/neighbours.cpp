#include "program/neighbours.hpp"

#include <set>

namespace npe::detail::program {
namespace {

template <class Id>
void add_to_id(Target& target, std::size_t offset) {
  if (auto* id = std::get_if<Id>(&target))
    *id = static_cast<Id>(static_cast<std::size_t>(*id) + offset);
}

// For a step whose program is about to be appended to `joined`.
void renumber(Step& step, const Program& joined, std::uint32_t first_semaphore) {
  if (auto* transfer = step.as<Transfer>()) {
    add_to_id<RectangleId>(transfer->target, joined.rectangles.size());
    add_to_id<RouteId>(transfer->target, joined.routes.size());
    add_to_id<PageWalkId>(transfer->target, joined.page_walks.size());
    if (transfer->signals()) transfer->semaphore += first_semaphore;
  }
  if (auto* wait = step.as<SemaphoreWait>()) wait->semaphore += first_semaphore;
  if (auto* signal = step.as<SemaphoreSignal>()) signal->semaphore += first_semaphore;
  if (auto* use = step.as<QueueStep>()) use->queue += joined.queues.size();
  if (step.is<ZoneBegin>() || step.is<ZoneEnd>()) step.effect = OnlyCompute{};
}

void append_program(Program other, Cycle start, std::uint32_t first_semaphore, Program& joined) {
  for (const int chip : other.chips) {
    if (std::ranges::count(joined.chips, chip) == 0) joined.chips.push_back(chip);
  }
  for_each_tile(other, [&](device::TileId& tile) {
    const auto chip = std::ranges::find(joined.chips, other.chip_of(tile)) - joined.chips.begin();
    tile = joined.device().tile_id(static_cast<std::uint32_t>(chip), other.device().coord(tile));
  });
  for (Processor& processor : other.processors) {
    processor.start += start;
    for (Step& step : processor.steps) renumber(step, joined, first_semaphore);
  }
  if (joined.routes.empty() && !other.routes.empty()) joined.system.fabric = other.system.fabric;
  joined.has_2d_routes |= other.has_2d_routes;
  std::ranges::move(other.processors, std::back_inserter(joined.processors));
  std::ranges::move(other.rectangles, std::back_inserter(joined.rectangles));
  std::ranges::move(other.routes, std::back_inserter(joined.routes));
  std::ranges::move(other.page_walks, std::back_inserter(joined.page_walks));
  std::ranges::move(other.queues, std::back_inserter(joined.queues));
}

std::set<Coord> cores_in(const Program& program) {
  std::set<Coord> cores;
  for (const Processor& processor : program.processors)
    cores.insert(program.device().coord(processor.tile));
  return cores;
}

}  // namespace

Joined join_neighbours(const Program& own) {
  const auto semaphores_each = static_cast<std::uint32_t>(kNone / (own.neighbours.size() + 1));
  Joined joined{own};
  joined.program.neighbours.clear();
  for (const Neighbour& neighbour : own.neighbours)
    joined.own_start = std::max(joined.own_start, -neighbour.start);
  for (Processor& processor : joined.program.processors) processor.start += joined.own_start;
  std::uint32_t first_semaphore = 0;
  for (const Neighbour& neighbour : own.neighbours) {
    first_semaphore += semaphores_each;
    append_program(*neighbour.program, joined.own_start + neighbour.start, first_semaphore,
                   joined.program);
  }
  return joined;
}

std::vector<Neighbour> on_free_cores(std::vector<Neighbour> neighbours, const Program& own) {
  if (neighbours.empty()) return neighbours;
  const device::Device& device = own.device();
  std::set<Coord> taken = cores_in(own);
  for (Neighbour& neighbour : neighbours) {
    Program moved = *neighbour.program;
    const std::set<Coord> wanted = cores_in(moved);
    std::vector<Coord> free;
    for (const int x : device.worker_columns()) {
      for (const int y : device.worker_rows()) {
        if (!taken.contains({x, y}) && !wanted.contains({x, y})) free.push_back({x, y});
      }
    }
    // Cores change places, so that pages in L1 stay spread over all of them.
    std::map<Coord, Coord> places;
    auto next = free.begin();
    for (const Coord core : wanted) {
      if (!taken.contains(core) || next == free.end()) continue;
      places.insert({{core, *next}, {*next, core}});
      ++next;
    }
    for_each_tile(moved, [&](device::TileId& tile) {
      if (const auto place = places.find(device.coord(tile)); place != places.end())
        tile = device.tile_id(device.chip_index(tile), place->second);
    });
    taken.merge(cores_in(moved));
    neighbour.program = std::make_shared<const Program>(std::move(moved));
  }
  return neighbours;
}

}  // namespace npe::detail::program
