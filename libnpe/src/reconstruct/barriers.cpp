#include "reconstruct/barriers.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <string_view>
#include <tuple>

#include "program/step_cursor.hpp"
#include "reconstruct/sites.hpp"
#include "support/median.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::reconstruct {

using program::Awaited;

namespace {

// The gap after a burst.
struct Gap {
  std::uint32_t processor = 0;
  const Call* last = nullptr;
  std::span<const Call> awaited;  // What a barrier in it would be the first to wait for.
  std::int64_t left_in_flight = 0;
  int round = 0;
};

// Processor name, zone, the burst's length and last transfer, and the transfer after the gap.
using SiteKey = std::tuple<std::string_view, std::uint32_t, std::size_t, TransferKind, std::int64_t,
                           std::optional<TransferKind>>;
using Sites = std::map<SiteKey, std::vector<Gap>>;

void find_gaps(const program::Processor& processor, std::uint32_t index,
               std::span<const Call> calls, Sites& sites) {
  program::ZoneStack open_zones;
  std::vector<std::uint32_t> zones;
  zones.reserve(processor.steps.size());
  for (const program::Step& step : processor.steps) zones.push_back(open_zones.pass(step));
  std::map<SiteKey, int> rounds;
  std::vector<std::size_t> starts{0};  // Of the bursts so far, and of the next.
  for (std::size_t end = 1; end <= calls.size(); ++end) {
    const Call& last = calls[end - 1];
    if (!last.ends_burst) continue;
    const std::size_t length = end - starts.back();
    starts.push_back(end);
    if (last.bursts_in_flight + 1 >= starts.size()) continue;
    const auto awaited = starts.end() - last.bursts_in_flight - 2;
    const bool is_last = end == calls.size();
    const SiteKey key{
        processor.name,       zones[last.step],
        is_last ? 0 : length, last.transfer.kind,
        last.transfer.bytes,  is_last ? std::nullopt : std::optional(calls[end].transfer.kind)};
    sites[key].push_back({index, &last, calls.subspan(awaited[0], awaited[1] - awaited[0]),
                          static_cast<std::int64_t>(end - awaited[1]), rounds[key]++});
  }
}

// With no barrier, the only wait is that of the last call for its command buffer.
Visit visit_of(const Gap& gap, std::optional<Awaited> kind, const TracedProgram& traced) {
  const auto moment = kind == Awaited::departures ? &Moments::departed : &Moments::completed;
  const Cycle start = traced.recorded(gap.processor)[gap.last->step].left;
  Visit visit{.round = gap.round, .is_interrupted = gap.last->is_interrupted};
  for (std::size_t i = gap.last->step + 1; i <= gap.last->next_step; ++i)
    visit.gap_cycles += traced.program.processors[gap.processor].steps[i].compute_cycles;
  visit.likely_cycles = gap.last->blocked_cycles;
  for (const Call& call : kind ? gap.awaited : std::span<const Call>()) {
    visit.earliest_cycles = std::max(visit.earliest_cycles, call.earliest.*moment - start);
    visit.likely_cycles = std::max(visit.likely_cycles, call.likely.*moment - start);
  }
  return visit;
}

std::vector<Visit> visits_of(const std::vector<Gap>& site, std::optional<Awaited> kind,
                             const TracedProgram& traced) {
  std::vector<Visit> visits;
  visits.reserve(site.size());
  for (const Gap& gap : site) visits.push_back(visit_of(gap, kind, traced));
  return visits;
}

// The strictest wait that the site has room for. On a simulator a wait takes no time, so there only
// the order of the calls tells: what was read is there before the processor does something else.
std::optional<Awaited> choose_wait(const SiteKey& key, const std::vector<Gap>& site,
                                   const TracedProgram& traced) {
  const auto fits = [&](Awaited kind) { return has_room_for_waits(visits_of(site, kind, traced)); };
  const program::Transfer& last = site.front().last->transfer;
  const std::optional<TransferKind> next = std::get<5>(key);
  if (last.is_read()) {
    const bool is_certain =
        !next || (!traced.evidence.measured_cycles && next != TransferKind::read);
    return is_certain || fits(Awaited::reads) ? std::optional(Awaited::reads) : std::nullopt;
  }
  if (!last.posted && fits(Awaited::writes)) return Awaited::writes;
  if (last.kind == TransferKind::multicast) return std::nullopt;
  if (next == last.kind || fits(Awaited::departures)) return Awaited::departures;
  return std::nullopt;
}

std::vector<program::Effect> barriers_of(const Gap& gap, Awaited kind) {
  std::vector<program::Effect> barriers;
  for (const Noc noc : {Noc::noc0, Noc::noc1}) {
    const auto uses_it = [&](const Call& call) { return call.transfer.noc == noc; };
    if (std::ranges::any_of(gap.awaited, uses_it))
      barriers.emplace_back(program::Barrier{gap.left_in_flight, 0, kind, noc});
  }
  return barriers;
}

// Zones cut a gap into pieces. The barrier is in the one in which the wait ends.
std::size_t piece_with_wait(const Gap& gap, const std::vector<program::Step>& steps,
                            Cycle& waiting) {
  const Cycle slack = share_of(waiting, 1 - threshold::kLeastShareOfWait);
  std::size_t piece = gap.last->step + 1;
  for (; piece < gap.last->next_step && steps[piece].compute_cycles < waiting - slack; ++piece)
    waiting -= steps[piece].compute_cycles;
  waiting = std::min(waiting, steps[piece].compute_cycles);
  return piece;
}

}  // namespace

void add_barriers(TracedProgram& traced, const Calls& calls, GapUse use) {
  program::Program& program = traced.program;
  Sites sites;
  for (std::uint32_t index = 0; index < calls.size(); ++index)
    find_gaps(program.processors[index], index, calls[index], sites);
  std::vector<Insertions> insertions = insertions_for(traced);
  for (const auto& [key, site] : sites) {
    const std::optional<Awaited> kind = choose_wait(key, site, traced);
    const std::vector<Visit> visits = visits_of(site, kind, traced);
    const SiteSplit split(visits);
    for (std::size_t i = 0; i < site.size(); ++i) {
      const Gap& gap = site[i];
      Cycle waiting = use == GapUse::split ? split.waiting_cycles(visits[i]) : 0;
      const Cycle queueing = std::max<Cycle>(0, waiting - visits[i].earliest_cycles);
      program::Processor& processor = program.processors[gap.processor];
      const std::size_t piece = piece_with_wait(gap, processor.steps, waiting);
      if (kind) {
        insertions[gap.processor].turn_into_waits(piece, waiting, barriers_of(gap, *kind));
      } else if (piece == gap.last->step + 1) {
        processor.steps[piece].compute_cycles -= waiting;
        traced.recorded(gap.processor)[gap.last->step].left += waiting;
        traced.notes[gap.processor].has_no_recorded_end[gap.last->step] = false;
      }
      traced.notes[gap.processor].estimates[piece] = {split.doubt(), queueing};
    }
  }
  std::ranges::for_each(insertions, &Insertions::apply);
}

}  // namespace npe::detail::reconstruct
