#include "findings/critical_path.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "findings/blame.hpp"
#include "program/step_cursor.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::findings {
namespace {

// The path runs along one processor up to a step, and then follows what that step released.
struct Stretch {
  program::StepRef last;
  std::uint32_t first_step = 0;
  const engine::Stall* released = nullptr;  // Null at the op's end.
};

// The engine noted what ended each wait, so the path is found by going back from the end.
std::vector<Stretch> find_stretches(const engine::Outcome& outcome) {
  const auto latest =
      std::ranges::max_element(outcome.processors, {}, &engine::ProcessorOutcome::end);
  Stretch stretch{
      {static_cast<std::uint32_t>(latest - outcome.processors.begin()), program::kNone}};
  if (latest->end < outcome.end)
    stretch = {outcome.last_transfer.by.step, 0, &outcome.last_transfer};
  std::vector<Stretch> stretches;
  while (true) {
    const std::vector<engine::Stall>& stalls = outcome.processors[stretch.last.processor].stalls;
    const auto later =
        std::ranges::upper_bound(stalls, stretch.last.step, {}, &engine::Stall::step);
    stretches.push_back(stretch);
    if (later == stalls.begin()) break;
    const engine::Stall& stall = *std::prev(later);
    stretches.back().first_step = stall.step + 1;
    stretch = {stall.by.step, 0, &stall};
  }
  std::ranges::reverse(stretches);
  return stretches;
}

device::TileId find_saturated_link(const engine::Outcome& outcome) {
  device::TileId busiest = program::kNone;
  double most_cycles = threshold::kSaturatedLinkShare * static_cast<double>(outcome.end);
  for (const auto& [tile, counters] : outcome.ethernet) {
    if (counters.packets == 0 || outcome.link_cycles(tile) <= most_cycles) continue;
    most_cycles = outcome.link_cycles(tile);
    busiest = tile;
  }
  return busiest;
}

class PathWalker {
 public:
  PathWalker(const run::Run& run, const std::function<void(const Charge&)>& visit)
      : run_(run), visit_(visit), stretches_(find_stretches(run.outcome)), blame_(run, flows()) {}

  void walk() {
    const std::uint32_t first = stretches_.front().last.processor;
    charge({Cause::compute, first}, first, program::kNone, run_.program.processors[first].start);
    for (const Stretch& stretch : stretches_) {
      const std::uint32_t index = stretch.last.processor;
      Place& place =
          places_.try_emplace(index, Place{{run_.program, run_.program.processors[index]}, {}})
              .first->second;
      while ((place.steps_done <= stretch.last.step) && place.cursor.next()) {
        const program::Step& step = place.cursor.step();
        const Cycle exit_cycles = std::exchange(place.exit_cycles, step.exit_cycles());
        place.zone = place.zones.pass(step);
        if (place.steps_done++ < stretch.first_step) continue;
        charge({Cause::compute, index}, index, place.zone, exit_cycles + step.compute_cycles);
        charge(culprit_of_call(step, index), index, place.zone, step.call_cycles);
      }
      if (stretch.released) charge_release(*stretch.released, place);
    }
  }

 private:
  // How far the path has come along a processor. It only ever moves on.
  struct Place {
    program::StepCursor cursor;
    program::ZoneStack zones;
    std::uint32_t steps_done = 0;
    std::uint32_t zone = program::kNone;
    Cycle exit_cycles = 0;
  };

  std::vector<std::uint32_t> flows() const {
    std::vector<std::uint32_t> flows;
    for (const Stretch& stretch : stretches_) {
      if (stretch.released && stretch.released->by.flow != program::kNone)
        flows.push_back(stretch.released->by.flow);
    }
    return flows;
  }

  Culprit culprit_of_call(const program::Step& step, std::uint32_t processor) const {
    const auto* transfer = step.as<program::Transfer>();
    const bool sends = transfer != nullptr && transfer->kind == TransferKind::send;
    return sends && saturated_link_ != program::kNone ? Culprit{Cause::ethernet, saturated_link_}
                                                      : Culprit{Cause::issue, processor};
  }

  void charge(Culprit culprit, std::uint32_t processor, std::uint32_t zone, Cycle cycles) {
    if (cycles > 0) visit_({culprit, processor, zone, now_, cycles});
    now_ += cycles;
  }

  void charge_release(const engine::Stall& stall, const Place& place) {
    const std::uint32_t index = stall.by.step.processor;
    const Cycle start = now_;
    charge({Cause::latency, index}, index, place.zone,
           std::min<Cycle>(stall.by.latency_cycles, stall.end - start));
    if (now_ == stall.end) return;
    const auto& transfer = std::get<program::Transfer>(place.cursor.step().effect);
    charge(transfer.kind == TransferKind::send
               ? blame_.busiest_crossing(transfer)
               : blame_.busiest_on_way(stall.by.flow, start, stall.end),
           index, place.zone, stall.end - now_);
  }

  const run::Run& run_;
  const std::function<void(const Charge&)>& visit_;
  std::vector<Stretch> stretches_;
  Blame blame_;
  device::TileId saturated_link_ = find_saturated_link(run_.outcome);
  std::map<std::uint32_t, Place> places_;
  Cycle now_ = 0;
};

}  // namespace

void for_each_charge(const run::Run& run, const std::function<void(const Charge&)>& visit) {
  if (!run.program.processors.empty()) PathWalker(run, visit).walk();
}

}  // namespace npe::detail::findings
