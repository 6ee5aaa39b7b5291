#include "reconstruct/barriers.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <string_view>
#include <tuple>

#include "program/step_cursor.hpp"
#include "support/median.hpp"
#include "support/thresholds.hpp"

// A *site* is one place in a kernel's code: the gaps, on all cores and in all iterations, that
// follow the same burst of transfers. A site holds a barrier if its gaps are long enough for the
// burst to complete in them. Its computing is the same each time, so it is the typical gap less
// the typical modelled wait; what varies from gap to gap is waiting, as far as congestion can be.
namespace npe::detail {
namespace {

constexpr std::array kWaitKinds{Awaited::reads, Awaited::writes, Awaited::departures};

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

// Processor name, zone, the burst's length and last transfer, and the transfer after the gap.
using SiteKey = std::tuple<std::string_view, std::uint32_t, int, TransferKind, std::int64_t,
                           std::optional<TransferKind>>;
using Sites = std::map<SiteKey, std::vector<Gap>>;

using BurstWaits = std::array<Wait, kWaitKinds.size()>;

void add_transfer(const TransferRecord& record, const Transfer& step, BurstWaits& waits) {
  const bool reads = step.is_read();
  if (!step.posted) waits[reads ? 0 : 1].include(record.completed, record, step.noc);
  if (!reads) waits[2].include(record.data_end - record.flight_cycles, record, step.noc);
}

Gap gap_after(const TransferRecord& record, const std::vector<Step>& steps) {
  Gap gap{record.step.processor, record.step.step + 1U, record.step.step, 0, false, {}};
  do {
    gap.cycles += steps[++gap.last_step].compute_cycles;
  } while (!steps[gap.last_step].is<Transfer>() && gap.last_step + 1 < steps.size());
  return gap;
}

void find_gaps(const Program& program, const Outcome& probe, std::uint32_t index,
               std::span<const TransferRecord> records, Sites& sites) {
  const Processor& processor = program.processors[index];
  const Cycle shortest_cycles = CallCosts(program.device().constants, true).issue;
  ZoneStack open_zones;
  std::vector<std::uint32_t> zones;
  zones.reserve(processor.steps.size());
  for (const Step& step : processor.steps) zones.push_back(open_zones.pass(step));
  std::map<SiteKey, int> visits;
  BurstWaits pending;  // As times, not yet as durations.
  int burst = 0;
  for (const TransferRecord& record : records) {
    if (record.leg != kNone && record.leg > 0) continue;
    const auto& step = std::get<Transfer>(processor.steps[record.step.step].effect);
    ++burst;
    add_transfer(record, step, pending);
    Gap gap = gap_after(record, processor.steps);
    const auto* following = processor.steps[gap.last_step].as<Transfer>();
    const bool is_last = following == nullptr;
    const auto next = is_last ? std::nullopt : std::optional(following->kind);
    if (gap.cycles < shortest_cycles && !is_last) continue;

    const Cycle start = probe.processors[index].step_times[record.step.step].left;
    gap.waits = pending;
    for (Wait& wait : gap.waits) wait.cycles = std::max<Cycle>(0, wait.cycles - start);
    const SiteKey key{
        processor.name, zones[record.step.step], is_last ? 0 : burst, step.kind, step.bytes, next};
    gap.votes = visits[key]++ < threshold::kVotingRounds;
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
    margin += static_cast<double>(gap.cycles) >=
                      threshold::kLeastShareOfWait * static_cast<double>(wait.cycles)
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
          kWaitKinds[kind] == Awaited::departures && !kinds_.empty() && kinds_.back() == 1;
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
    const auto scatter = static_cast<double>(spread(rests));
    const bool ignores_wait =
        site.size() > threshold::kVotingRounds &&
        threshold::kSteadierThanWaits * spread(gaps) < spread(rests) &&
        scatter > threshold::kVisibleVariation * static_cast<double>(median(gaps));
    if (ignores_wait && !ends_kernel && std::ranges::min(rests) >= 0) kinds_.clear();
    // Computing that is no larger than the scatter of the model's errors may be one of them.
    const Cycle rest = median(rests);
    compute_cycles_ = rest > std::min(threshold::kComputingOverScatter * spread(rests),
                                      whole_cycles(threshold::kComputingOverQueueing *
                                                   static_cast<double>(median(delays))))
                          ? rest
                          : 0;
    most_delay_cycles_ =
        whole_cycles(threshold::kMostDelayFactor * static_cast<double>(std::ranges::max(delays)));
  }

  void split(const Program& program, std::vector<Insertions>& insertions) const {
    for (const Gap& gap : site_) {
      std::vector<Effect> barriers;
      for (const std::size_t kind : kinds_) {
        for (const Noc noc : {Noc::noc0, Noc::noc1}) {
          if (gap.waits[kind].nocs[index_of(noc)])
            barriers.emplace_back(Barrier{.awaited = kWaitKinds[kind], .noc = noc});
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
      const Cycle slack =
          waiting - whole_cycles(threshold::kLeastShareOfWait * static_cast<double>(waiting));
      for (; piece < gap.last_step && steps[piece].compute_cycles < waiting - slack; ++piece) {
        waiting -= steps[piece].compute_cycles;
      }
      insertions[gap.processor].turn_into_waits(
          piece, std::min(waiting, steps[piece].compute_cycles), barriers);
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

void add_barriers(TracedProgram& traced, const Outcome& probe) {
  const Program& program = traced.program;
  Sites sites;
  std::vector<Insertions> insertions;
  for (std::uint32_t index = 0; index < program.processors.size(); ++index) {
    find_gaps(program, probe, index,
              std::ranges::equal_range(
                  probe.transfers, index, {},
                  [](const TransferRecord& record) { return record.step.processor; }),
              sites);
    insertions.emplace_back(traced, index);
  }
  for (const auto& [key, site] : sites) {
    SiteSplitter(site, !std::get<5>(key)).split(program, insertions);
  }
  for (Insertions& steps : insertions) steps.apply();
}

}  // namespace npe::detail
