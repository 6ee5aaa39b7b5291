#include "whatif/banks.hpp"

#include <algorithm>
#include <set>

#include "device/routing.hpp"
#include "program/step_cursor.hpp"

namespace npe::detail::whatif {
namespace {

void rotate_pages(const std::vector<program::Transfer*>& pages, std::size_t rank) {
  std::vector<program::Transfer> before;
  std::set<program::Target> banks;
  before.reserve(pages.size());
  for (const program::Transfer* page : pages) banks.insert(before.emplace_back(*page).target);
  const program::Target first =
      *std::next(banks.begin(), static_cast<std::ptrdiff_t>(rank % banks.size()));
  std::ranges::rotate(before, std::ranges::find(before, first, &program::Transfer::target));
  for (std::size_t i = 0; i < pages.size(); ++i) {
    pages[i]->target = before[i].target;
    pages[i]->address = before[i].address;
  }
}

}  // namespace

void stagger_banks(EditedSteps& steps, std::size_t rank, const device::Device& device) {
  std::map<std::tuple<TransferKind, Noc, std::int64_t>, std::vector<program::Transfer*>> alike;
  for (EditedStep& step : steps) {
    auto* transfer = step.as<program::Transfer>();
    if (step.selected && transfer && program::is_at_dram(*transfer, device))
      alike[{transfer->kind, transfer->noc, transfer->bytes}].push_back(transfer);
  }
  for (const auto& [traits, pages] : alike) rotate_pages(pages, rank);
}

std::map<Coord, std::pair<device::TileId, Noc>> find_own_banks(const program::Program& program) {
  const device::Device& device = program.device();
  std::map<Coord, std::map<std::pair<device::TileId, Noc>, double>> bytes;
  for (const program::Processor& processor : program.processors) {
    auto& own = bytes[device.coord(processor.tile)];
    program::for_each_transfer(program, processor, [&](const program::Transfer& transfer) {
      if (transfer.is_read() && program::is_at_dram(transfer, device))
        own[{transfer.tile() % device.tile_count(), transfer.noc}] +=
            static_cast<double>(transfer.bytes);
    });
  }
  std::map<Coord, std::pair<device::TileId, Noc>> own_banks;
  for (const auto& [core, by_bank] : bytes) {
    double all = 0;
    for (const auto& [bank, count] : by_bank) all += count;
    for (const auto& [bank, count] : by_bank) {
      if (2 * count > all) own_banks[core] = bank;
    }
  }
  return own_banks;
}

Moves moves_beside_banks(const program::Program& program) {
  const device::Device& device = program.device();
  std::vector<Coord> free = usable_workers(program);
  std::set<device::LinkId> taken;
  Moves moves;
  for (const auto& [core, bank] : find_own_banks(program)) {
    const auto way_to = [&, &from = bank](Coord at) {
      return device::route(device, from.second, from.first, device.tile_id(0, at));
    };
    const auto best = std::ranges::min_element(free, {}, [&](Coord at) {
      const std::vector<device::Hop> way = way_to(at);
      const auto is_taken = [&](const device::Hop& hop) { return taken.contains(hop.link); };
      return std::pair(std::ranges::count_if(way, is_taken), way.size());
    });
    if (best == free.end()) break;
    for (const device::Hop& hop : way_to(*best)) taken.insert(hop.link);
    moves.emplace_back(core, *best);
    free.erase(best);
  }
  return moves;
}

}  // namespace npe::detail::whatif
