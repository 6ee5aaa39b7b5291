#include "findings/layout_search.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>
#include <tuple>
#include <unordered_map>

#include "device/routing.hpp"
#include "program/step_cursor.hpp"
#include "whatif/placement.hpp"
#include "whatif/transfer_edits.hpp"

namespace npe::detail::findings {

using device::TileId;

namespace {

constexpr int kProposals = 6000;
// The cost is the sum of load^4 over the links, so that the busiest count most. A proposal that
// adds this share to it is often accepted at first, and never at the end.
constexpr double kFirstTemperature = 0.02;
constexpr double kLastTemperature = 0.0001;

class Annealer {
 public:
  Annealer(const TrafficMatrix& traffic, std::uint32_t seed, std::int64_t attempt)
      : traffic_(traffic),
        device_(traffic.device),
        random_((std::uint64_t{seed} << 32U) + attempt),
        place_(device_.tile_count()),
        entries_of_tile_(device_.tile_count()),
        loads_(Eigen::ArrayXd::Zero(device_.tile_count() * device::kLinksPerTile)) {
    std::iota(place_.begin(), place_.end(), 0);
    for (const auto& sender : traffic.senders) nocs_.push_back(sender.noc);
    for (std::size_t i = 0; i < traffic.entries.size(); ++i) {
      const auto& entry = traffic.entries[i];
      entries_of_tile_[traffic.senders[entry.sender].tile].push_back(i);
      entries_of_tile_[entry.target].push_back(i);
      add_load(i, 1);
    }
    for (const TileId tile : traffic.free_tiles) {
      if (!entries_of_tile_[tile].empty()) busy_tiles_.push_back(tile);
    }
  }

  void anneal(Freedom freedom, const std::function<void()>& check) {
    freedom.place &= !busy_tiles_.empty();
    if (nocs_.empty() || (!freedom.place && !freedom.noc)) return;
    double cost = loads_.square().square().sum();
    for (int proposal = 0; proposal < kProposals; ++proposal) {
      check();
      const Move move = propose(freedom);
      make(move);
      const double new_cost = loads_.square().square().sum();
      const double temperature =
          kFirstTemperature * std::pow(kLastTemperature / kFirstTemperature,
                                       static_cast<double>(proposal) / kProposals);
      const double chance = static_cast<double>(below(1U << 30U) + 1) / (1U << 30U);
      if (new_cost < cost * (1 - (temperature * std::log(chance)))) {
        cost = new_cost;
      } else {
        make(move);
      }
    }
  }

  std::vector<Change> changes() const {
    std::map<std::tuple<std::string, TransferKind, Noc>, Change> noc_changes;
    for (std::size_t i = 0; i < nocs_.size(); ++i) {
      const auto& sender = traffic_.senders[i];
      if (nocs_[i] == sender.noc) continue;
      Change& change = noc_changes[{sender.proc, sender.kind, nocs_[i]}];
      change.noc = nocs_[i];
      change.procs = {sender.proc};
      change.types = {sender.kind};
      change.cores.push_back(device_.coord(sender.tile));
    }
    std::vector<Change> all;
    all.reserve(noc_changes.size() + 1);
    for (auto& [key, change] : noc_changes) all.push_back(std::move(change));
    Change moving;
    for (const TileId tile : busy_tiles_) {
      if (place_[tile] != tile)
        moving.moves.emplace_back(device_.coord(tile), device_.coord(place_[tile]));
    }
    if (!moving.moves.empty()) all.push_back(std::move(moving));
    return all;
  }

 private:
  // Two cores trade places, or a sender changes its NoC, or both. Making it again undoes it.
  struct Move {
    TileId one = 0;
    TileId other = 0;
    std::optional<std::size_t> sender;
  };

  // The standard's distributions differ between libraries, and a seed must mean the same in all.
  std::size_t below(std::size_t count) { return random_() % count; }

  Move propose(Freedom freedom) {
    if (!freedom.place || (freedom.noc && below(3) == 0)) {
      const std::size_t sender = below(nocs_.size());
      return {traffic_.senders[sender].tile, traffic_.senders[sender].tile, sender};
    }
    Move move{busy_tiles_[below(busy_tiles_.size())],
              traffic_.free_tiles[below(traffic_.free_tiles.size())],
              {}};
    const std::size_t sender = traffic_.entries[entries_of_tile_[move.one].front()].sender;
    if (freedom.noc && below(2) == 0 && traffic_.senders[sender].tile == move.one)
      move.sender = sender;
    return move;
  }

  void make(const Move& move) {
    affected_.clear();
    std::ranges::set_union(entries_of_tile_[move.one], entries_of_tile_[move.other],
                           std::back_inserter(affected_));
    affected_.erase(std::ranges::unique(affected_).begin(), affected_.end());
    for (const std::size_t entry : affected_) add_load(entry, -1);
    std::swap(place_[move.one], place_[move.other]);
    if (move.sender) nocs_[*move.sender] = nocs_[*move.sender] == Noc::noc0 ? Noc::noc1 : Noc::noc0;
    for (const std::size_t entry : affected_) add_load(entry, 1);
  }

  void add_load(std::size_t index, double sign) {
    const auto& entry = traffic_.entries[index];
    const auto& sender = traffic_.senders[entry.sender];
    const Noc noc = nocs_[entry.sender];
    TileId from = place_[sender.tile];
    TileId to = noc == sender.noc ? place_[entry.target]
                                  : whatif::target_on(noc, place_[entry.target], device_);
    if (sender.kind == TransferKind::read) std::swap(from, to);
    std::vector<device::Hop>& hops =
        routes_[(std::uint64_t{from} << 32U) | (2 * to) | device::index_of(noc)];
    if (hops.empty()) hops = device::route(device_, noc, from, to);
    for (const device::Hop& hop : hops) loads_[hop.link] += sign * entry.flits;
  }

  const TrafficMatrix& traffic_;
  const device::Device& device_;
  std::mt19937_64 random_;
  std::vector<TileId> place_;  // Of each core, by where it began.
  std::vector<Noc> nocs_;      // By sender.
  std::vector<std::vector<std::size_t>> entries_of_tile_;
  std::vector<TileId> busy_tiles_;
  std::vector<std::size_t> affected_;
  std::unordered_map<std::uint64_t, std::vector<device::Hop>> routes_;
  Eigen::ArrayXd loads_;  // In flits, by link.
};

}  // namespace

TrafficMatrix::TrafficMatrix(const program::Program& program) : device(program.device()) {
  std::map<std::tuple<std::string, TileId, TransferKind>, std::size_t> sender_ids;
  std::map<std::pair<std::size_t, TileId>, double> flits;
  std::set<TileId> fixed;
  for (const program::Processor& processor : program.processors) {
    const TileId tile = processor.tile % device.tile_count();
    program::for_each_transfer(program, processor, [&](const program::Transfer& step) {
      if (step.kind == TransferKind::multicast) fixed.insert(tile);
      if (!step.is_unicast()) return;
      const auto [id, is_new] =
          sender_ids.try_emplace({processor.name, tile, step.kind}, senders.size());
      if (is_new) senders.push_back({processor.name, tile, step.kind, step.noc});
      flits[{id->second, step.tile() % device.tile_count()}] +=
          1 + std::ceil(static_cast<double>(step.bytes) / device.constants.flit_bytes);
    });
  }
  for (const auto& [key, count] : flits) entries.push_back({key.first, key.second, count});
  for (const program::Rectangle& rectangle : program.rectangles) {
    for (const TileId receiver : rectangle.receivers) fixed.insert(receiver % device.tile_count());
  }
  for (const Coord at : whatif::usable_workers(program)) {
    if (!fixed.contains(device.tile_id(0, at))) free_tiles.push_back(device.tile_id(0, at));
  }
}

std::vector<Change> anneal_layout(const TrafficMatrix& traffic, Freedom freedom, std::uint32_t seed,
                                  std::int64_t attempt, const std::function<void()>& check) {
  Annealer annealer(traffic, seed, attempt);
  annealer.anneal(freedom, check);
  return annealer.changes();
}

}  // namespace npe::detail::findings
