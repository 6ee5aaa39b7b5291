#include "findings/verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "program/step_cursor.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::findings {
namespace {

constexpr std::array kCauseNames{"link",  "dram",    "endpoint", "ethernet",
                                 "issue", "latency", "compute"};

using CyclesById = std::map<std::uint32_t, Cycle>;

std::uint32_t largest(const CyclesById& cycles) {
  return std::ranges::max_element(cycles, {}, &CyclesById::value_type::second)->first;
}

// A traced processor's gaps are mostly waits for its core's compute engine, if that has zones which
// last about as long.
std::uint32_t who_computes(const run::Run& run, std::uint32_t processor) {
  const auto& processors = run.program.processors;
  const auto computing = [&](std::uint32_t i) {
    return static_cast<double>(run.outcome.processors[i].time.computing_cycles);
  };
  std::uint32_t chosen = processor;
  double most_cycles = threshold::kComputeEngineShare * computing(processor);
  for (std::uint32_t i = 0; run.evidence.is_traced && i < processors.size(); ++i) {
    const bool is_engine = processors[i].tile == processors[processor].tile &&
                           processors[i].name.starts_with("TRISC") &&
                           !run.evidence.of(i).is_inferred;
    if (!is_engine || computing(i) <= most_cycles) continue;
    most_cycles = computing(i);
    chosen = i;
  }
  return chosen;
}

// Computing that only a gap vouches for: no zone or log shows a compute engine at work.
bool is_fitted(const run::Run& run, const Charge& charge) {
  const reconstruct::ProcessorEvidence& evidence = run.evidence.of(charge.processor);
  if (evidence.is_inferred) return !evidence.measured_end;
  return charge.cycles > threshold::kPromptCycles &&
         !run.program.processors[charge.processor].name.starts_with("TRISC");
}

double bytes_of(const engine::ChannelCounters& channel) {
  return static_cast<double>(channel.read_bytes + channel.written_bytes);
}

// Interleaved pages load all channels alike, and which of them the path meets most is chance.
std::string equal_channels_name(const run::Run& run, std::uint32_t blamed) {
  const std::size_t per_chip = run.device().dram_channels.size();
  const auto channels =
      std::span(run.outcome.channels).subspan(blamed / per_chip * per_chip, per_chip);
  const double least_bytes = threshold::kEqualChannelShare * bytes_of(run.outcome.channels[blamed]);
  std::vector<std::size_t> equal;
  for (std::size_t i = 0; i < per_chip; ++i) {
    if (bytes_of(channels[i]) >= least_bytes) equal.push_back(i);
  }
  if (equal.size() == 1) return run.channel_name(blamed);
  const std::string chip = run.chip_prefix(blamed / per_chip);
  if (equal.size() > 2 && equal.back() - equal.front() + 1 == equal.size())
    return fmt::format("{}DRAM channels {}-{}", chip, equal.front(), equal.back());
  return fmt::format("{}DRAM channels {}", chip, fmt::join(equal, ", "));
}

std::string place_name(const run::Run& run, Culprit culprit) {
  const auto [cause, place] = culprit;
  if (cause == Cause::dram) return equal_channels_name(run, place);
  if (cause == Cause::ethernet) {
    const bool by_packets =
        run.outcome.router_cycles(place) > run.outcome.ethernet.at(place).busy_cycles;
    return std::string(by_packets ? kRoutersOf : "") + run.ethernet_name(place);
  }
  if (cause == Cause::compute) return run.processor_name(who_computes(run, place));
  return cause <= Cause::endpoint ? run.link_name(place) : run.processor_name(place);
}

std::optional<double> util_pct_of(const run::Run& run, Culprit culprit) {
  const auto [cause, place] = culprit;
  if (cause > Cause::ethernet) return std::nullopt;
  double busy_cycles = 0;
  if (cause == Cause::dram) {
    busy_cycles = bytes_of(run.outcome.channels[place]) / run.device().constants.dram_peak_rate();
  } else {
    busy_cycles = cause == Cause::ethernet ? run.outcome.link_cycles(place)
                                           : static_cast<double>(run.outcome.links[place].flits);
  }
  return std::min(100.0,
                  100 * busy_cycles / static_cast<double>(run.evidence.padded(run.outcome.end)));
}

CyclesById computing_by_zone(const program::Program& program, const program::Processor& processor) {
  CyclesById cycles;
  program::ZoneStack zones;
  for (program::StepCursor cursor(program, processor); cursor.next();)
    cycles[zones.pass(cursor.step())] += cursor.step().compute_cycles;
  return cycles;
}

// Each sample has its own path, so extrapolating leaves some places with less than nothing.
void share_out(Cycle end, std::span<CyclesById> by_cause) {
  std::vector<Cycle> totals;
  double sum = 0;
  for (const CyclesById& places : by_cause) {
    Cycle& total = totals.emplace_back();
    for (const auto& [place, cycles] : places) total += cycles;
    sum += static_cast<double>(std::max<Cycle>(0, total));
  }
  double share = 0;
  for (std::size_t cause = 0; cause < by_cause.size(); ++cause) {
    const Cycle before = device::whole_cycles(share * static_cast<double>(end));
    if (totals[cause] <= 0) {
      by_cause[cause].clear();
      continue;
    }
    share += static_cast<double>(totals[cause]) / sum;
    by_cause[cause] = {{largest(by_cause[cause]),
                        device::whole_cycles(share * static_cast<double>(end)) - before}};
  }
}

struct Busiest {
  double cycles = 0;
  std::uint32_t place = 0;
};

// By cause. Latency keeps nothing busy.
std::array<Busiest, kCauseNames.size()> busiest_places(const run::Run& run) {
  std::array<Busiest, kCauseNames.size()> busiest;
  const auto consider = [&](Cause cause, std::uint32_t place, double cycles) {
    Busiest& own = busiest[static_cast<std::size_t>(cause)];
    if (cycles > own.cycles) own = {cycles, place};
  };
  const engine::Outcome& outcome = run.outcome;
  const device::Constants& constants = run.device().constants;
  for (device::LinkId link = 0; link < outcome.links.size(); ++link) {
    if (outcome.links[link].flits == 0) continue;
    consider(device::is_niu(link) ? Cause::endpoint : Cause::link, link,
             static_cast<double>(outcome.links[link].flits) / constants.link_flits_per_cycle);
  }
  for (std::uint32_t channel = 0; channel < outcome.channels.size(); ++channel) {
    consider(Cause::dram, channel,
             outcome.channels[channel].times.busy_cycles() / (1 - constants.dram_refresh_share()));
  }
  for (const auto& [tile, counters] : outcome.ethernet) {
    if (counters.packets > 0) consider(Cause::ethernet, tile, outcome.link_cycles(tile));
  }
  for (std::uint32_t i = 0; i < outcome.processors.size(); ++i) {
    const TimeSplit& time = outcome.processors[i].time;
    consider(Cause::issue, i, static_cast<double>(time.issuing_cycles));
    // A trace's gaps may hide waits.
    if (!run.evidence.is_traced)
      consider(Cause::compute, i, static_cast<double>(time.computing_cycles));
  }
  return busiest;
}

Bottleneck bottleneck_at(const run::Run& run, Culprit culprit) {
  return {kCauseNames[static_cast<std::size_t>(culprit.cause)], place_name(run, culprit),
          util_pct_of(run, culprit)};
}

// Another resource that is busy nearly all the time would take over as soon as the first let go.
void add_second_resource(const run::Run& run, Verdict& verdict) {
  const auto busiest = busiest_places(run);
  for (std::size_t i = 0; i < busiest.size(); ++i) {
    const auto cause = static_cast<Cause>(i);
    const double share =
        busiest[i].cycles / static_cast<double>(std::max<Cycle>(1, run.outcome.end));
    if (const auto known = std::ranges::find(verdict.suspects, cause, &Suspect::cause);
        known != verdict.suspects.end()) {
      known->busy_share = share;
    } else if (share > 0) {
      verdict.suspects.push_back({cause, bottleneck_at(run, {cause, busiest[i].place}), share});
    }
  }
  if (run.outcome.model == Model::none) return;  // There nothing is ever full.
  const auto second = std::ranges::find_if(verdict.suspects, [&](const Suspect& one) {
    return !are_alike(one.cause, verdict.culprit.cause) &&
           one.busy_share * threshold::kBindingSpeedup > 1;
  });
  if (second != verdict.suspects.end()) verdict.bottleneck = together(verdict.bottleneck, *second);
}

}  // namespace

Bottleneck together(Bottleneck first, const Suspect& second) {
  first.binds_alone = false;
  first.also_kind = second.named.kind;
  first.also_where = second.named.where;
  return first;
}

Verdict find_verdict(const run::Run& run) {
  std::array<CyclesById, kCauseNames.size()> by_cause;
  Cycle kept_cycles = 0;
  run.for_each_sample([&](double weight, const run::Run& sample) {
    for_each_charge(sample, [&](const Charge& charge) {
      by_cause[static_cast<std::size_t>(charge.culprit.cause)][charge.culprit.place] +=
          device::whole_cycles(weight * static_cast<double>(charge.cycles));
      if (charge.culprit.cause == Cause::compute && is_fitted(run, charge))
        kept_cycles += charge.cycles;
    });
  });
  if (!run.samples.empty()) share_out(run.outcome.end, by_cause);
  Verdict verdict{{}, {"compute", "", std::nullopt}, {}};
  const auto end = static_cast<double>(std::max<Cycle>(1, run.outcome.end));
  verdict.unexplained_share =
      1 - ((1 - (static_cast<double>(kept_cycles) / end)) / run.evidence.padding_factor);
  Cycle so_far = 0;
  Cycle most_cycles = 0;
  std::array<Cycle, kCauseNames.size()> cycles_by_cause{};
  for (std::size_t cause = 0; cause < by_cause.size(); ++cause) {
    if (by_cause[cause].empty()) continue;
    const Culprit culprit{static_cast<Cause>(cause), largest(by_cause[cause])};
    // Padding has no cause of its own, so all shares grow alike.
    const Cycle before = run.evidence.padded(so_far);
    for (const auto& [place, cycles] : by_cause[cause]) so_far += cycles;
    const Cycle cycles = cycles_by_cause[cause] = run.evidence.padded(so_far) - before;
    const Bottleneck named = bottleneck_at(run, culprit);
    verdict.shares.push_back({named.kind, named.where, cycles});
    verdict.suspects.push_back({culprit.cause, named});
    if (cycles <= most_cycles) continue;
    most_cycles = cycles;
    verdict.culprit = culprit;
    verdict.bottleneck = named;
  }
  std::ranges::stable_sort(verdict.shares, std::greater(), &PathShare::cycles);
  std::ranges::stable_sort(verdict.suspects, std::greater(), [&](const Suspect& one) {
    return cycles_by_cause[static_cast<std::size_t>(one.cause)];
  });
  add_second_resource(run, verdict);
  return verdict;
}

Findings describe_path(const run::Run& run) {
  const Verdict verdict = find_verdict(run);
  Findings findings;
  findings.critical_path = verdict.shares;
  if (verdict.shares.empty() || !run.samples.empty()) return findings;

  const auto [cause, place] = verdict.culprit;
  const auto total =
      static_cast<double>(verdict.shares.front().cycles) / run.evidence.padding_factor;
  double so_far = 0;
  CyclesById by_zone;
  for_each_charge(run, [&, cause = cause](const Charge& charge) {
    if (charge.culprit.cause != cause) return;
    if (so_far < (1 - threshold::kStragglerShare) * total)
      findings.end = run.evidence.padded(charge.start + charge.cycles);
    so_far += static_cast<double>(charge.cycles);
    if (!findings.start && so_far > threshold::kStragglerShare * total)
      findings.start = run.evidence.padded(charge.start);
    if (charge.culprit == verdict.culprit) by_zone[charge.zone] += charge.cycles;
  });
  const std::uint32_t named = cause == Cause::compute ? who_computes(run, place) : place;
  if (named != place) by_zone = computing_by_zone(run.program, run.program.processors[named]);
  if (largest(by_zone) != program::kNone) findings.zone = run.program.zones[largest(by_zone)].name;
  return findings;
}

}  // namespace npe::detail::findings
