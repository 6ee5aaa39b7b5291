#include "findings/blame.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "support/thresholds.hpp"

namespace npe::detail::findings {

Blame::Blame(const run::Run& run, const std::vector<std::uint32_t>& flows)
    : run_(run),
      row_of_link_(run.outcome.links.size(), program::kNone),
      channel_flits_(run.outcome.channels.size()) {
  const engine::Outcome& outcome = run.outcome;
  std::uint32_t rows = 0;
  for (const std::uint32_t flow : flows) {
    for (const device::LinkId link : outcome.flow_links[flow]) {
      if (row_of_link_[link] == program::kNone) row_of_link_[link] = rows++;
    }
  }
  link_flits_.resize(rows);
  // By tile, as far as they have been looked up.
  std::vector<std::optional<std::uint32_t>> channels(outcome.links.size() / device::kLinksPerTile);
  for (std::size_t flow = 0; flow < outcome.flow_links.size(); ++flow) {
    const engine::FlitsByWindow flits = outcome.flow_flits[flow];  // A copy adds in vectors.
    const auto add_to = [&](engine::FlitsByWindow& sums) {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += flits[i];
    };
    for (const device::LinkId link : outcome.flow_links[flow]) {
      if (row_of_link_[link] != program::kNone) add_to(link_flits_[row_of_link_[link]]);
      if (!device::is_niu(link)) continue;
      std::optional<std::uint32_t>& channel = channels[device::tile_of(link)];
      if (!channel) channel = channel_behind(link);
      if (channel != program::kNone) add_to(channel_flits_[*channel]);
    }
  }
}

std::uint32_t Blame::channel_behind(device::LinkId port) const {
  const device::Device& device = run_.device();
  if (!device::is_niu(port) ||
      device.kind(device.coord(device::tile_of(port))) != device::TileKind::dram)
    return program::kNone;
  return (device.chip_index(device::tile_of(port)) * device.dram_channels.size()) +
         device.dram_channel_at(device.coord(device::tile_of(port)));
}

Culprit Blame::busiest_on_way(std::uint32_t flow, Cycle start, Cycle end) const {
  const device::Constants& constants = run_.device().constants;
  const auto window_at = [&](Cycle time) {
    return std::min<Cycle>(time / run_.outcome.window_cycles,
                           std::tuple_size_v<engine::FlitsByWindow> - 1);
  };
  const Cycle first = window_at(start);
  const Cycle last = window_at(end);
  Culprit culprit;
  double highest = -1;
  const Cycle window_cycles = run_.outcome.window_cycles;
  const auto cycles = static_cast<double>(std::min(run_.outcome.end, (last + 1) * window_cycles) -
                                          (first * window_cycles));
  const auto consider = [&](Culprit one, const engine::FlitsByWindow& flits, double weight) {
    double load = weight * std::accumulate(flits.begin() + first, flits.begin() + last + 1, 0.0);
    if (one.cause == Cause::dram && load < threshold::kFullDramShare * cycles)
      load *= threshold::kIdlingDramWeight;
    if (load <= highest) return;
    highest = load;
    culprit = one;
  };
  for (const device::LinkId link : run_.outcome.flow_links[flow]) {
    consider({device::is_niu(link) ? Cause::endpoint : Cause::link, link},
             link_flits_[row_of_link_[link]],
             device::is_niu(link) ? threshold::kPortWeight : threshold::kLinkWeight);
    if (const std::uint32_t channel = channel_behind(link); channel != program::kNone) {
      const engine::DramTimes& times = run_.outcome.channels[channel].times;
      const double turning_factor =
          1 + (times.turning_cycles / std::max(1.0, times.reading_cycles + times.writing_cycles));
      consider({Cause::dram, channel}, channel_flits_[channel],
               turning_factor * constants.flit_bytes / constants.dram_bytes_per_cycle);
    }
  }
  return culprit;
}

Culprit Blame::busiest_crossing(const program::Transfer& send) const {
  const auto busy_cycles = [&](const program::Leg& leg) {
    return leg.crossing == 0 ? -1 : run_.outcome.link_cycles(leg.from);
  };
  return {Cause::ethernet, std::ranges::max(run_.program.route(send), {}, busy_cycles).from};
}

}  // namespace npe::detail::findings
