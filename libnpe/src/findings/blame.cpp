#include "findings/blame.hpp"

#include <algorithm>
#include <numeric>

#include "support/thresholds.hpp"

namespace npe::detail {

Blame::Blame(const Run& run, const std::vector<std::uint32_t>& flows)
    : run_(run),
      row_of_link_(run.outcome.links.size(), kNone),
      channel_flits_(run.outcome.channels.size()) {
  const Outcome& outcome = run.outcome;
  std::uint32_t rows = 0;
  for (const std::uint32_t flow : flows) {
    for (const LinkId link : outcome.flow_links[flow]) {
      if (row_of_link_[link] == kNone) row_of_link_[link] = rows++;
    }
  }
  link_flits_.resize(rows);
  for (std::size_t flow = 0; flow < outcome.flow_links.size(); ++flow) {
    const auto add_to = [&](FlitsByWindow& sums) {
      std::ranges::transform(sums, outcome.flow_flits[flow], sums.begin(), std::plus());
    };
    for (const LinkId link : outcome.flow_links[flow]) {
      if (row_of_link_[link] != kNone) add_to(link_flits_[row_of_link_[link]]);
      if (const std::uint32_t channel = channel_behind(link); channel != kNone)
        add_to(channel_flits_[channel]);
    }
  }
}

std::uint32_t Blame::channel_behind(LinkId port) const {
  const Device& device = run_.device();
  if (!is_niu(port) || device.kind(device.coord(tile_of(port))) != TileKind::dram) return kNone;
  return (device.chip_index(tile_of(port)) * device.dram_channels.size()) +
         device.dram_channel_at(device.coord(tile_of(port)));
}

Culprit Blame::busiest_on_way(std::uint32_t flow, Cycle start, Cycle end) const {
  const Constants& constants = run_.device().constants;
  const auto window_at = [&](Cycle time) {
    return std::min<Cycle>(time / run_.outcome.window_cycles, std::tuple_size_v<FlitsByWindow> - 1);
  };
  const Cycle first = window_at(start);
  const Cycle last = window_at(end);
  Culprit culprit;
  double highest = -1;
  const auto consider = [&](Culprit one, const FlitsByWindow& flits, double weight) {
    const double load =
        weight * std::accumulate(flits.begin() + first, flits.begin() + last + 1, 0.0);
    if (load <= highest) return;
    highest = load;
    culprit = one;
  };
  for (const LinkId link : run_.outcome.flow_links[flow]) {
    consider({is_niu(link) ? Cause::endpoint : Cause::link, link}, link_flits_[row_of_link_[link]],
             is_niu(link) ? threshold::kPortWeight : threshold::kLinkWeight);
    if (const std::uint32_t channel = channel_behind(link); channel != kNone) {
      const DramTimes& times = run_.outcome.channels[channel].times;
      const double turning_factor =
          1 + (times.turning_cycles / std::max(1.0, times.reading_cycles + times.writing_cycles));
      consider({Cause::dram, channel}, channel_flits_[channel],
               turning_factor * constants.flit_bytes / constants.dram_bytes_per_cycle);
    }
  }
  return culprit;
}

Culprit Blame::busiest_crossing(const Transfer& send) const {
  const auto busy_cycles = [&](const Leg& leg) {
    return leg.crossing == 0 ? -1 : run_.outcome.link_cycles(leg.from);
  };
  return {Cause::ethernet, std::ranges::max(run_.program.route(send), {}, busy_cycles).from};
}

}  // namespace npe::detail
