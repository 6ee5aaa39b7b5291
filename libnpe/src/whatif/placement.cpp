#include "whatif/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "device/harvesting.hpp"
#include "device/routing.hpp"
#include "npe/error.hpp"

namespace npe::detail::whatif {

using device::Device;

namespace {

// A multicast keeps its receivers, and enters their new bounding box at the same corner.
void refit_rectangles(program::Program& program) {
  const Device& device = program.device();
  for (const program::Processor& processor : program.processors) {
    for (const program::Step& step : processor.steps) {
      const auto* multicast = step.as<program::Transfer>();
      if (multicast == nullptr || multicast->kind != TransferKind::multicast) continue;
      program::Rectangle& area = program.rectangles[static_cast<std::size_t>(
          std::get<program::RectangleId>(multicast->target))];
      Coord low{device.width, device.height};
      Coord high;
      for (const device::TileId receiver : area.receivers) {
        const Coord at = device.coord(receiver);
        low = {std::min(low.x, at.x), std::min(low.y, at.y)};
        high = {std::max(high.x, at.x), std::max(high.y, at.y)};
      }
      const bool ascending = device.nocs[device::index_of(multicast->noc)].step > 0;
      area.first = ascending ? low : high;
      area.last = ascending ? high : low;
    }
  }
}

// The physical x of each logical column, and the physical y of each logical row.
struct Grid {
  std::vector<int> columns;
  std::vector<int> rows;

  Coord logical(Coord at) const {
    return {static_cast<int>(std::ranges::lower_bound(columns, at.x) - columns.begin()),
            static_cast<int>(std::ranges::lower_bound(rows, at.y) - rows.begin())};
  }
  bool holds(Coord core) const { return core.x < std::ssize(columns) && core.y < std::ssize(rows); }
  Coord physical(Coord core) const { return {columns[core.x], rows[core.y]}; }
};

std::set<Coord> used_workers(const program::Program& program) {
  const Device& device = program.device();
  std::set<Coord> used;
  program::for_each_tile(program, [&](device::TileId tile) {
    if (device.kind(device.coord(tile)) == device::TileKind::worker)
      used.insert(device.coord(tile));
  });
  return used;
}

// Harvesting differs from chip to chip. Each "harvested" line at work stands for another that is.
std::vector<int> lines_of(const std::vector<int>& live, const std::set<Coord>& used,
                          int Coord::* axis) {
  std::set<int> busy;
  for (const Coord at : used) busy.insert(at.*axis);
  std::set<int> lines(live.begin(), live.end());
  lines.insert(busy.begin(), busy.end());
  for (auto line = live.rbegin(); line != live.rend() && lines.size() > live.size(); ++line) {
    if (!busy.contains(*line)) lines.erase(*line);
  }
  return {lines.begin(), lines.end()};
}

Grid grid_of(const program::Program& program) {
  const Device& device = program.device();
  const std::set<Coord> used = used_workers(program);
  return {lines_of(device.worker_columns(), used, &Coord::x),
          lines_of(device.worker_rows(), used, &Coord::y)};
}

// Gives each DRAM transfer the index of its new bank in place of a tile.
void deal_out_banks(const Device& from, int banks, program::Processor& processor,
                    std::vector<std::pair<program::Transfer*, int>>& dealt) {
  const std::vector<int> old_banks = from.dram_banks();
  for (const TransferKind kind : {TransferKind::read, TransferKind::write}) {
    int old_bank = 0;
    int bank = 0;
    for (program::Step& step : processor.steps) {
      auto* transfer = step.as<program::Transfer>();
      const auto* tile = transfer && transfer->kind == kind
                             ? std::get_if<device::TileId>(&transfer->target)
                             : nullptr;
      const int channel = tile ? from.dram_channel_at(from.coord(*tile)) : -1;
      if (channel < 0) continue;
      const auto count = static_cast<int>(old_banks.size());
      const auto index =
          static_cast<int>(std::ranges::lower_bound(old_banks, channel) - old_banks.begin());
      // The same stride from page to page, over another number of banks.
      bank = (bank + ((index - old_bank + count) % count)) % banks;
      old_bank = index % count;
      dealt.emplace_back(transfer, bank);
    }
  }
}

}  // namespace

void learn_harvesting(const std::set<Coord>& live, program::Program& program) {
  program.system.device = device::with_harvesting_of(live, program.device());
}

void warn_of_unknown_tiles(std::set<Coord> seen, const program::Program& program,
                           Warnings& warnings) {
  const Device& device = program.device();
  std::erase_if(seen, [&](Coord at) {
    return !device.contains(at) || device.kind(at) != device::TileKind::worker;
  });
  const auto is_unknown = [&](Coord at, int Coord::* axis, const std::vector<int>& harvested) {
    return !harvested.empty() && std::ranges::count(seen, at.*axis, axis) == 0;
  };
  for (const Coord at : used_workers(program)) {
    if (!is_unknown(at, &Coord::x, device.harvested_columns) &&
        !is_unknown(at, &Coord::y, device.harvested_rows))
      continue;
    warnings.add("tile-not-known-live", [&] {
      return fmt::format(
          "the change uses tile ({},{}), but no op of the run uses its row or column. That may be "
          "harvested on this chip, or reserved for dispatch",
          at.x, at.y);
    });
  }
}

std::vector<Coord> usable_workers(const program::Program& program) {
  const Device& device = program.device();
  const Grid grid = grid_of(program);
  std::vector<Coord> workers;
  for (const int y : grid.rows) {
    for (const int x : grid.columns) {
      if (device.kind({x, y}) == device::TileKind::worker) workers.push_back({x, y});
    }
  }
  return workers;
}

bool move_cores(const Moves& moves, program::Program& program) {
  const Device& device = program.device();
  const std::vector<Coord> workers = usable_workers(program);
  std::vector<device::TileId> place(device.tile_count());  // Of each core, by where it began.
  std::iota(place.begin(), place.end(), 0);
  for (const auto& [from, to] : moves) {
    for (const Coord at : {from, to}) {
      if (std::ranges::count(workers, at) == 0) {
        const bool is_dead = device.contains(at) && device.kind(at) == device::TileKind::worker;
        throw InputError(
            fmt::format("cannot move a core from or to ({},{}), which is no worker of {}; {}", at.x,
                        at.y, device.name,
                        is_dead ? "its row or column seems to be harvested"
                                : "tiles are physical, as in the results"));
      }
    }
    std::swap(place[device.tile_id(0, from)], *std::ranges::find(place, device.tile_id(0, to)));
  }
  bool moved = false;
  program::for_each_tile(program, [&](device::TileId& tile) {
    const device::TileId local = tile % device.tile_count();
    moved |= place[local] != local;
    tile += place[local] - local;
  });
  refit_rectangles(program);
  return moved;
}

Moves remap_moves(Remap remap, const program::Program& program) {
  const Device& device = program.device();
  const Grid grid = grid_of(program);
  Moves moves;
  for (const Coord at : used_workers(program)) {
    Coord core = grid.logical(at);
    if (remap == Remap::transpose) std::swap(core.x, core.y);
    if (remap == Remap::flip_x) core.x = static_cast<int>(grid.columns.size()) - 1 - core.x;
    if (remap == Remap::flip_y) core.y = static_cast<int>(grid.rows.size()) - 1 - core.y;
    if (!grid.holds(core)) {
      throw InputError(fmt::format("the transposed cores do not fit the {}x{} workers of {}",
                                   grid.columns.size(), grid.rows.size(), device.name));
    }
    moves.emplace_back(at, grid.physical(core));
  }
  return moves;
}

void port_program(Device to, const TilesAtWork& tiles_at_work, program::Program& program) {
  const Device from = program.device();
  // Another card of the same kind is no change, however it is harvested.
  if (tiles_at_work && to.name == from.name) to = device::with_harvesting_of(tiles_at_work(), to);
  if (!program.routes.empty())
    throw InputError("an op that sends between chips cannot run on another device");
  if (to.name != from.name) program.neighbours.clear();  // Their tiles are the old device's.
  const Grid old_grid = grid_of(program);
  const Grid grid{to.worker_columns(), to.worker_rows()};
  const std::vector<int> banks = to.dram_banks();
  std::vector<std::pair<program::Transfer*, int>> dealt;
  for (program::Processor& processor : program.processors) {
    deal_out_banks(from, std::max(1, static_cast<int>(banks.size())), processor, dealt);
  }
  if (banks.empty() && !(dealt.empty() && program.page_walks.empty()))
    throw InputError(fmt::format("{} has no DRAM", to.name));

  program::for_each_tile(program, [&](device::TileId& tile) {
    const Coord at = from.coord(tile);
    const Coord core = from.kind(at) == device::TileKind::dram ? Coord() : old_grid.logical(at);
    if (from.kind(at) != device::TileKind::dram &&
        (from.kind(at) != device::TileKind::worker || !grid.holds(core))) {
      throw InputError(fmt::format(
          "the op uses tile ({},{}) of {}, which has no place among the {}x{} workers of {}", at.x,
          at.y, from.name, grid.columns.size(), grid.rows.size(), to.name));
    }
    tile = to.tile_id(from.chip_index(tile), grid.physical(core));
  });
  for (const auto& [transfer, bank] : dealt) {
    transfer->target =
        to.tile_id(to.chip_index(transfer->tile()),
                   to.dram_channels[banks[bank]].bank_tiles[device::index_of(transfer->noc)]);
  }
  program.system = device::make_system(to);
  refit_rectangles(program);
}

}  // namespace npe::detail::whatif
