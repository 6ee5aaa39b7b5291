#include "kernels/spread_traffic.hpp"

#include "support/arithmetic.hpp"

namespace npe::detail::kernels {

device::TileId SpreadTraffic::tile_of(Core core) const {
  return device_.tile_id(0,
                         {columns_[core.column % columns_.size()], rows_[core.row % rows_.size()]});
}

const SpreadTraffic::Shares& SpreadTraffic::shares_of(const SpreadFlow& flow) const {
  const Noc noc = device_.usable(flow.noc);
  const device::TileId own = flow.tile % device_.tile_count();
  const std::scoped_lock held(mutex_);
  const auto [known, is_new] = shares_.try_emplace({own, noc, flow.reads, flow.is_l1});
  if (!is_new) return known->second;
  std::vector<device::TileId> banks;
  for (std::int64_t i = 0; flow.is_l1 && i < area(grid_); ++i)
    banks.push_back(tile_of(core_in(grid_, i)));
  for (const int channel : flow.is_l1 ? std::vector<int>() : device_.dram_banks())
    banks.push_back(
        device_.tile_id(0, device_.dram_channels[channel].bank_tiles[device::index_of(noc)]));
  std::map<device::LinkId, double> shares;
  for (const device::TileId bank : banks) {
    for (const device::Hop& hop :
         device::route(device_, noc, flow.reads ? bank : own, flow.reads ? own : bank))
      shares[hop.link] += 1 / as_real(std::ssize(banks));
  }
  return known->second = {shares.begin(), shares.end()};
}

double SpreadTraffic::busiest_link_cycles(const std::vector<SpreadFlow>& flows) const {
  std::vector<double> bytes(std::size_t{device_.tile_count()} * device::kLinksPerTile);
  for (const SpreadFlow& flow : flows) {
    for (const auto& [link, share] : shares_of(flow)) bytes[link] += share * flow.bytes;
  }
  // Such flows block each other, so that even that link idles. This only orders the search.
  constexpr double kBusyShare = 0.7;
  return std::ranges::max(bytes) / device_.constants.flit_bytes / kBusyShare;
}

}  // namespace npe::detail::kernels
