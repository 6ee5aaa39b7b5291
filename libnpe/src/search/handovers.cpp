// What a plan costs beyond its entries' own times when only some of them are taken.

#include <ranges>

#include "search/entries.hpp"

namespace npe::detail::search {
namespace {

// Where ttnn has no direct conversion, the tensor goes through DRAM.
std::vector<Timing*> way_of(Space& space, const Link& link, std::size_t producer_option,
                            std::size_t consumer_option) {
  const auto ends = space.conversion_at(link, producer_option, consumer_option);
  if (!ends) return {};
  const auto prepared = [&](MemoryId from, MemoryId to) {
    Timing& conversion = space.conversion(link.spec, from, to);
    space.prepare(conversion);
    return &conversion;
  };
  if (Timing* direct = prepared(ends->first, ends->second); !direct->is_refused) return {direct};
  const MemoryId dram = space.id_of({{1}});
  return {prepared(ends->first, dram), prepared(dram, ends->second)};
}

}  // namespace

std::vector<Handover> handovers_of(Space& space, const Choice& choice, const EntryOfSite& entries) {
  // With both entries, with only the producer's, and with only the consumer's.
  std::vector<std::pair<const Link*, std::array<std::vector<Timing*>, 3>>> ways;
  std::vector<Timing*> batch;
  for (const Link& link : space.links) {
    if (link.producer == kNone || link.producer == link.consumer || choice[link.producer] == 0)
      continue;
    const auto [from, to] = std::pair(choice[link.producer], choice[link.consumer]);
    ways.push_back({&link,
                    {way_of(space, link, from, to), way_of(space, link, from, 0),
                     way_of(space, link, 0, to)}});
    for (const std::vector<Timing*>& way : ways.back().second)
      batch.insert(batch.end(), way.begin(), way.end());
  }
  space.timings.simulate(batch, true);
  std::map<std::pair<std::size_t, std::size_t>, Handover> by_sites;
  for (const auto& [link, own] : ways) {
    std::array<double, 3> times_ns{};
    for (std::size_t i = 0; i < own.size(); ++i) {
      for (const Timing* conversion : own[i])
        times_ns[i] += link->weight * (conversion->time_ns.value_or(0) + space.gap_ns);
    }
    if (times_ns[1] == 0 && times_ns[2] == times_ns[0]) continue;
    Handover& handover = by_sites[{link->producer, link->consumer}];
    std::tie(handover.producer, handover.consumer) =
        std::tie(entries[link->producer], entries[link->consumer]);
    handover.producer_only_ns += times_ns[1];
    handover.consumer_only_ns += times_ns[2] - times_ns[0];
  }
  std::vector<Handover> found;
  std::ranges::copy(std::views::values(by_sites), std::back_inserter(found));
  return found;
}

}  // namespace npe::detail::search
