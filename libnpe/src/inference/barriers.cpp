#include "inference/barriers.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <string_view>
#include <tuple>

#include "program/insertions.hpp"
#include "support/median.hpp"

// A *site* is one place in a kernel's code: the gaps, on all cores and in all iterations, that
// follow the same burst of transfers. A site holds a barrier if its gaps are long enough for the
// burst to complete in them. Its computing is the same each time, so it is the typical gap less
// the typical modelled wait; what varies from gap to gap is waiting, as far as congestion can be.
namespace npe::detail {
namespace {

// The model's waits are this uncertain: a gap may be this much shorter than the one in it.
constexpr double kLeastShareOfWait = 0.7;
// Likewise, queueing on the chip may exceed the longest that the model found at the site.
constexpr double kMostDelayFactor = 1.25;
// Later, a model that is a little too slow has built up a backlog that the chip never had.
constexpr int kVotingVisits = 4;

constexpr std::array kWaitKinds{StepKind::wait_reads, StepKind::wait_writes,
                                StepKind::wait_departures};

// The modelled wait for the transfers of a burst, from the start of the gap.
struct Wait {
  Cycle cycles = 0;
  Cycle delay_cycles = 0;  // How much of it is queueing.
  std::array<bool, 2> nocs{};

  bool exists() const { return nocs[0] || nocs[1]; }
  void include(Cycle end, const TransferRecord& record, Noc noc) {
    nocs[index_of(noc)] = true;
    if (end <= cycles) return;
    cycles = end;
    delay_cycles = record.delay_cycles;
  }
};

struct Gap {
  std::uint32_t processor = 0;
  std::size_t first_step = 0;  // After the burst,
  std::size_t last_step = 0;   // up to the next transfer or the end.
  Cycle cycles = 0;
  bool votes = false;
  std::array<Wait, kWaitKinds.size()> waits;
};

// Processor name, zone, the burst's length and last transfer, and what follows the gap.
using SiteKey = std::tuple<std::string_view, std::uint32_t, int, StepKind, std::int64_t, StepKind>;
using Sites = std::map<SiteKey, std::vector<Gap>>;

using BurstWaits = std::array<Wait, kWaitKinds.size()>;

void add_transfer(const TransferRecord& record, const Step& step, BurstWaits& waits) {
  const bool reads = step.kind == StepKind::read;
  if (!step.posted) waits[reads ? 0 : 1].include(record.completed, record, step.noc);
  if (!reads) waits[2].include(record.data_end - record.flight_cycles, record, step.noc);
}

Gap gap_after(const TransferRecord& record, const std::vector<Step>& steps) {
  Gap gap{record.processor, record.step + 1U, record.step, 0, false, {}};
  do {
    gap.cycles += steps[++gap.last_step].compute_cycles;
  } while (!is_transfer(steps[gap.last_step].kind) &&
           steps[gap.last_step].kind != StepKind::finish);
  return gap;
}

void find_gaps(const Program& program, const Outcome& probe, std::uint32_t index,
               std::span<const TransferRecord> records, Cycle shortest_cycles, Sites& sites) {
  const Processor& processor = program.processors[index];
  const std::vector<std::uint32_t> zones = zones_by_step(processor);
  std::map<SiteKey, int> visits;
  BurstWaits pending;  // As times, not yet as durations.
  int burst = 0;
  for (const TransferRecord& record : records) {
    if (record.leg != kNone && record.leg > 0) continue;
    const Step& step = processor.steps[record.step];
    ++burst;
    add_transfer(record, step, pending);
    Gap gap = gap_after(record, processor.steps);
    const StepKind next = processor.steps[gap.last_step].kind;
    const bool is_last = next == StepKind::finish;
    if (gap.cycles < shortest_cycles && !is_last) continue;

    const Cycle start = probe.processors[index].step_times[record.step].left;
    gap.waits = pending;
    for (Wait& wait : gap.waits) wait.cycles = std::max<Cycle>(0, wait.cycles - start);
    const SiteKey key{processor.name, zones[record.step], is_last ? 0 : burst,
                      step.kind,      step.amount,        next};
    gap.votes = visits[key]++ < kVotingVisits;
    sites[key].push_back(gap);
    burst = 0;
    // Transfers that outlast this gap are left for a later barrier.
    for (Wait& wait : pending) {
      if (wait.cycles <= start + gap.cycles) wait = {};
    }
  }
}

bool fits(const std::vector<Gap>& site, std::size_t kind) {
  int margin = 0;
  for (const Gap& gap : site) {
    const Wait& wait = gap.waits[kind];
    if (!gap.votes || !wait.exists()) continue;
    margin +=
        static_cast<double>(gap.cycles) >= kLeastShareOfWait * static_cast<double>(wait.cycles)
            ? 1
            : -1;
  }
  return margin > 0;
}

class SiteSplitter {
 public:
  SiteSplitter(const std::vector<Gap>& site, bool ends_kernel) : site_(site) {
    for (std::size_t kind = 0; kind < kWaitKinds.size(); ++kind) {
      const bool covered =
          kWaitKinds[kind] == StepKind::wait_departures && !kinds_.empty() && kinds_.back() == 1;
      if (!covered && (ends_kernel || fits(site, kind))) kinds_.push_back(kind);
    }
    std::vector<Cycle> gaps;
    std::vector<Cycle> rests;
    std::vector<Cycle> delays;
    for (const Gap& gap : site) {
      const Wait wait = longest_wait(gap);
      gaps.push_back(gap.cycles);
      rests.push_back(gap.cycles - wait.cycles);
      delays.push_back(wait.delay_cycles);
    }
    // A gap that stays the same while the wait in it would vary does not depend on that wait.
    const bool ignores_wait = site.size() > kVotingVisits && 4 * spread(gaps) < spread(rests) &&
                              20 * spread(rests) > median(gaps);
    if (ignores_wait && !ends_kernel && std::ranges::min(rests) >= 0) kinds_.clear();
    // Computing that is no larger than the scatter of the model's errors may be one of them.
    const Cycle rest = median(rests);
    compute_cycles_ = rest > std::min(2 * spread(rests), median(delays) / 4) ? rest : 0;
    most_delay_cycles_ =
        whole_cycles(kMostDelayFactor * static_cast<double>(std::ranges::max(delays)));
  }

  void split(const Program& program, std::vector<Insertions>& insertions) const {
    for (const Gap& gap : site_) {
      std::vector<Step> barriers;
      for (const std::size_t kind : kinds_) {
        for (const Noc noc : {Noc::noc0, Noc::noc1}) {
          if (gap.waits[kind].nocs[index_of(noc)])
            barriers.push_back({.kind = kWaitKinds[kind], .noc = noc});
        }
      }
      if (barriers.empty()) continue;
      const Wait wait = longest_wait(gap);
      const Cycle idle = std::max<Cycle>(0, wait.cycles - wait.delay_cycles);
      Cycle waiting = std::min(
          gap.cycles, std::clamp(gap.cycles - compute_cycles_, idle, idle + most_delay_cycles_));
      // Zones cut a gap into pieces. The barrier is in the one in which the wait ends.
      const std::vector<Step>& steps = program.processors[gap.processor].steps;
      std::size_t piece = gap.first_step;
      const Cycle slack = waiting - whole_cycles(kLeastShareOfWait * static_cast<double>(waiting));
      for (; piece < gap.last_step && steps[piece].compute_cycles < waiting - slack; ++piece) {
        waiting -= steps[piece].compute_cycles;
      }
      insertions[gap.processor].turn_into_waits(
          piece, std::min(waiting, steps[piece].compute_cycles), barriers, true);
    }
  }

 private:
  Wait longest_wait(const Gap& gap) const {
    Wait longest;
    for (const std::size_t kind : kinds_) {
      if (gap.waits[kind].cycles > longest.cycles) longest = gap.waits[kind];
    }
    return longest;
  }

  const std::vector<Gap>& site_;
  std::vector<std::size_t> kinds_;  // Indices into kWaitKinds.
  Cycle compute_cycles_ = 0;
  Cycle most_delay_cycles_ = 0;
};

}  // namespace

void add_barriers(Program& program, const Outcome& probe, Cycle shortest_gap_cycles) {
  Sites sites;
  std::vector<Insertions> insertions;
  for (std::uint32_t index = 0; index < program.processors.size(); ++index) {
    find_gaps(program, probe, index,
              std::ranges::equal_range(probe.transfers, index, {}, &TransferRecord::processor),
              shortest_gap_cycles, sites);
    insertions.emplace_back(program.processors[index]);
  }
  for (const auto& [key, site] : sites) {
    SiteSplitter(site, std::get<5>(key) == StepKind::finish).split(program, insertions);
  }
  for (Insertions& steps : insertions) steps.apply();
}

}  // namespace npe::detail
