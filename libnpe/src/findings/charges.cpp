#include "findings/charges.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "findings/bottleneck.hpp"

namespace npe::detail {
namespace {

constexpr std::array<std::string_view, 7> kCauseNames{"link",  "dram",    "endpoint", "ethernet",
                                                      "issue", "latency", "compute"};

struct Culprit {
  Cause cause = Cause::latency;
  std::uint32_t place = 0;
};

class Charger {
 public:
  Charger(const Run& run, const LoadGrid& load) : run_(run), load_(load) {}

  std::vector<Charge> charge(const std::vector<PathLeg>& path) {
    for (const PathLeg& leg : path) leg.is_release ? charge_transfer(leg) : charge_processor(leg);
    return std::move(charges_);
  }

 private:
  void add(Culprit culprit, StepRef step, Cycle cycles) {
    if (cycles > 0) charges_.push_back({culprit.cause, culprit.place, step, now_, cycles});
    now_ += cycles;
  }

  void charge_processor(const PathLeg& leg) {
    const std::uint32_t index = leg.to.processor;
    const Processor& processor = run_.program.processors[index];
    const bool is_first = leg.from.processor == kNone;
    if (is_first) add({Cause::compute, index}, {index, 0}, processor.start);
    for (StepRef at{index, is_first ? 0 : leg.from.step + 1}; at.step <= leg.to.step; ++at.step) {
      const Step& step = processor.steps[at.step];
      const Cycle before_call = run_.outcome.processors[index].step_times[at.step].entered - now_;
      // A pause stands for more of the wait before it.
      const Culprit waited_for = last_culprit_.value_or(Culprit{Cause::latency, index});
      add(step.kind == StepKind::pause ? waited_for : Culprit{Cause::compute, index}, at,
          before_call);
      add({Cause::issue, index}, at, step.call_cycles);
    }
  }

  void charge_transfer(const PathLeg& leg) {
    const auto records = std::ranges::equal_range(
        run_.outcome.transfers, leg.from, {},
        [](const TransferRecord& record) { return StepRef{record.processor, record.step}; });
    const Cycle cycles = leg.end - leg.start;
    const Step& waiter = run_.program.processors[leg.to.processor].steps[leg.to.step];
    // A wait for a command buffer or a flush is over before anything has arrived.
    const bool spans_flight =
        leg.from == leg.to || (is_wait(waiter.kind) && waiter.kind != StepKind::wait_departures);
    Cycle latency = records.empty() ? cycles : 0;
    if (!records.empty() && spans_flight) {
      const TransferRecord& own = records.front();
      latency = std::clamp<Cycle>(
          own.completed - own.issued - own.delay_cycles - own.idle_stream_cycles, 0, cycles);
    }
    add({Cause::latency, leg.from.processor}, leg.from, latency);
    if (cycles == latency) return;
    const Step& step = run_.step_of(records.front());
    const Culprit culprit =
        step.kind == StepKind::send ? busiest_crossing(step) : busiest_on_way(records.front(), leg);
    add(culprit, leg.from, cycles - latency);
    last_culprit_ = cycles > 2 * latency ? std::optional(culprit) : std::nullopt;
  }

  Culprit busiest_crossing(const Step& send) const {
    Culprit culprit{Cause::ethernet, 0};
    double most_cycles = -1;
    for (const Leg& leg : run_.program.routes[send.target]) {
      if (leg.crossing == 0 || run_.outcome.ethernet.at(leg.from).busy_cycles <= most_cycles)
        continue;
      most_cycles = run_.outcome.ethernet.at(leg.from).busy_cycles;
      culprit.place = leg.from;
    }
    return culprit;
  }

  Culprit busiest_on_way(const TransferRecord& record, const PathLeg& leg) const {
    const Device& device = run_.device();
    const Constants& constants = device.constants;
    Culprit culprit;
    double highest = -1;
    const auto consider = [&](Cause cause, std::uint32_t place, double weight) {
      double busy = 0;
      for (auto window = load_.window_at(leg.start); window <= load_.window_at(leg.end); ++window) {
        busy +=
            cause == Cause::dram ? load_.channel_pct(window, place) : load_.link_pct(window, place);
      }
      if (busy * weight <= highest) return;
      highest = busy * weight;
      culprit = {cause, place};
    };
    for (const LinkId link : run_.outcome.flow_links[record.flow]) {
      if (!is_niu(link)) {
        consider(Cause::link, link, kLinkHandicap);
        continue;
      }
      consider(Cause::endpoint, link, kPortHandicap);
      const int channel = device.dram_channel_at(device.coord(tile_of(link)));
      if (channel < 0) continue;
      consider(Cause::dram,
               (device.chip_index(tile_of(link)) * device.dram_channels.size()) + channel,
               constants.dram_peak_bytes_per_cycle / constants.dram_bytes_per_cycle);
    }
    return culprit;
  }

  const Run& run_;
  const LoadGrid& load_;
  std::vector<Charge> charges_;
  Cycle now_ = 0;
  std::optional<Culprit> last_culprit_;
};

std::string place_name(const Run& run, Cause cause, std::uint32_t place) {
  if (cause == Cause::dram) return run.channel_name(place);
  if (cause == Cause::ethernet) return run.ethernet_name(place);
  if (cause == Cause::compute) return run.processor_name(who_computes(run, place));
  return cause <= Cause::endpoint ? run.link_name(place) : run.processor_name(place);
}

using CyclesById = std::map<std::uint32_t, Cycle>;

std::uint32_t largest(const CyclesById& cycles) {
  return std::ranges::max_element(cycles, {}, &CyclesById::value_type::second)->first;
}

// Where a processor spends most of its time, for one whose own steps are not on the path.
CyclesById computing_by_zone(const Processor& processor) {
  const std::vector<std::uint32_t> zones = zones_by_step(processor);
  CyclesById cycles;
  for (std::size_t i = 0; i < zones.size(); ++i)
    cycles[zones[i]] += processor.steps[i].compute_cycles;
  return cycles;
}

// The span leaves out the first and last twentieth of the cycles, which are often stragglers.
void locate(const Run& run, const std::vector<Charge>& charges, Cause cause, std::uint32_t place,
            Cycle total, Findings& findings) {
  std::map<std::uint32_t, std::vector<std::uint32_t>> zones;
  CyclesById by_zone;
  Cycle so_far = 0;
  for (const Charge& charge : charges) {
    if (charge.cause != cause) continue;
    if (20 * so_far < 19 * total) findings.end = charge.start + charge.cycles;
    so_far += charge.cycles;
    if (!findings.start && 20 * so_far > total) findings.start = charge.start;
    auto& of_processor = zones[charge.step.processor];
    if (of_processor.empty())
      of_processor = zones_by_step(run.program.processors[charge.step.processor]);
    by_zone[of_processor[charge.step.step]] += charge.cycles;
  }
  const std::size_t engine = cause == Cause::compute ? who_computes(run, place) : place;
  if (engine != place) by_zone = computing_by_zone(run.program.processors[engine]);
  if (largest(by_zone) != kNone) findings.zone = run.program.zones[largest(by_zone)].name;
}

}  // namespace

std::vector<Charge> charge_path(const Run& run, const std::vector<PathLeg>& path,
                                const LoadGrid& load) {
  return Charger(run, load).charge(path);
}

Findings summarise_charges(const Run& run, const std::vector<Charge>& charges,
                           const Bottleneck& bottleneck) {
  std::map<Cause, CyclesById> by_cause;
  for (const Charge& charge : charges) by_cause[charge.cause][charge.place] += charge.cycles;
  Findings findings;
  for (const auto& [cause, places] : by_cause) {
    PathShare share{std::string(kCauseNames[static_cast<std::size_t>(cause)]),
                    place_name(run, cause, largest(places)), 0};
    for (const auto& [place, cycles] : places) share.cycles += cycles;
    if (share.kind == bottleneck.kind)
      locate(run, charges, cause, largest(places), share.cycles, findings);
    findings.critical_path.push_back(std::move(share));
  }
  std::ranges::stable_sort(findings.critical_path, std::greater(), &PathShare::cycles);
  return findings;
}

}  // namespace npe::detail
