#include "reconstruct/sites.hpp"

#include <algorithm>
#include <cmath>

#include "support/median.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::reconstruct {

bool has_room_for_waits(const std::vector<Visit>& site) {
  const auto too_short = std::ranges::count_if(site, [](const Visit& visit) {
    return !visit.is_interrupted &&
           visit.gap_cycles < share_of(visit.earliest_cycles, threshold::kLeastShareOfWait);
  });
  return too_short <= share_of(std::ssize(site), threshold::kOutlierShare);
}

// Only the first rounds tell the computing. Later a gap may also hold a wait for a queue, and a
// model that is a little too slow has built up a backlog that the chip never had.
SiteSplit::SiteSplit(const std::vector<Visit>& site) {
  std::vector<Cycle> first_rests;
  std::vector<Cycle> early_rests;
  std::vector<Cycle> waits;
  std::vector<Cycle> delays;
  Cycle most_cycles = device::kMaxCycles;
  for (const Visit& visit : site) {
    const Cycle delay = visit.likely_cycles - visit.earliest_cycles;
    most_delay_cycles_ = std::max(most_delay_cycles_, share_of(delay, threshold::kMostDelayFactor));
    if (!visit.is_interrupted) {
      most_cycles = std::min(most_cycles, visit.gap_cycles - share_of(visit.earliest_cycles,
                                                                      1 - threshold::kModelError));
    }
    if (visit.round < threshold::kEarlyRounds)
      early_rests.push_back(visit.gap_cycles - visit.likely_cycles);
    if (visit.round > 0) continue;
    first_rests.push_back(visit.gap_cycles - visit.likely_cycles);
    waits.push_back(visit.likely_cycles);
    delays.push_back(std::max<Cycle>(0, delay));
  }
  most_cycles = std::max<Cycle>(0, most_cycles);
  const Cycle rest = std::min(median(first_rests), median(early_rests));
  const Cycle chaos = std::max(threshold::kComputingOverScatter * spread(first_rests),
                               share_of(median(delays), threshold::kComputingOverQueueing));
  const Cycle error = share_of(median(waits), threshold::kModelError) +
                      share_of(chaos, 1 / std::sqrt(static_cast<double>(waits.size())));
  // Computing that is no larger than the model's error may be that error.
  const auto possible = [&](Cycle cycles) { return std::clamp<Cycle>(cycles, 0, most_cycles); };
  compute_cycles_ = possible(rest > error ? rest : std::min(rest, threshold::kJitterCycles));
  doubt_ = {compute_cycles_ - possible(rest - error), possible(rest + error) - compute_cycles_};
  most_delay_cycles_ += error;
}

Cycle SiteSplit::waiting_cycles(const Visit& visit) const {
  return std::clamp<Cycle>(
      std::min(visit.gap_cycles - compute_cycles_, visit.earliest_cycles + most_delay_cycles_), 0,
      visit.gap_cycles);
}

}  // namespace npe::detail::reconstruct
