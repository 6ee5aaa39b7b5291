#include "program/hand_overs.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "program/insertions.hpp"
#include "support/median.hpp"

// A reader pushes after its barrier, and a writer pops after its own. If the other processor's
// bursts of transfers keep step with those moments, they are tied in order: burst j of M needs
// (j + 1) * N / M of the N hand-overs, less the smallest offset that the recorded times allow.
// The time from a hand-over to the burst stays as computing, since the compute engine works in it.
namespace npe::detail {
namespace {

// One processor's loop over reads, or over writes.
struct Loop {
  std::vector<std::size_t> gaps;  // The step with the longest computing before each burst.
  std::vector<std::size_t> ends;  // The step after each burst's barrier.
  std::vector<Cycle> end_times;
};

Loop loop_of(const Processor& processor, StepKind kind) {
  const std::vector<Step>& steps = processor.steps;
  Loop loop;
  bool in_burst = false;
  std::size_t longest = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    if (step.compute_cycles > steps[longest].compute_cycles) longest = i;
    const bool ends_burst = kind == StepKind::read ? step.kind == StepKind::wait_reads
                                                   : step.kind == StepKind::wait_writes ||
                                                         step.kind == StepKind::wait_departures;
    if (step.kind == kind && step.semaphore == kNone && !std::exchange(in_burst, true)) {
      loop.gaps.push_back(longest);
    } else if (ends_burst && std::exchange(in_burst, false)) {
      while (is_wait(steps[i + 1].kind) && steps[i + 1].compute_cycles == 0) ++i;
      if (steps[i + 1].kind == StepKind::pause) ++i;
      loop.ends.push_back(i + 1);
      loop.end_times.push_back(processor.recorded[i].left);
    }
    if (steps[i].kind <= StepKind::pause) longest = i + 1;
  }
  return loop;
}

std::int64_t count_until(const std::vector<Cycle>& times, Cycle time) {
  return std::ranges::upper_bound(times, time) - times.begin();
}

// One way to pair a consumer's bursts with a producer's hand-overs.
struct Pairing {
  std::vector<std::int64_t> needs;  // By burst: how many hand-overs it comes after.
  std::vector<Cycle> lags;          // From each hand-over that came during a gap to the gap's end.
  std::int64_t waits = 0;
  bool explains_gaps = true;  // If not, the bursts merely may not overtake their data.

  bool is_prompt() const { return !lags.empty() && median(lags) <= kPromptCycles; }
  bool mostly_waits() const { return !lags.empty() && 2 * std::ssize(lags) >= waits; }
};

// A negative offset means that the producer always runs ahead. `least_lag` is 1 for at least one
// of two processors, so that they cannot wait for each other.
Pairing pair_up(const Processor& consumer, const std::vector<std::size_t>& gaps,
                const std::vector<Cycle>& times, std::int64_t least_offset, Cycle least_lag) {
  const std::int64_t bursts = std::ssize(gaps);
  const std::int64_t all = std::ssize(times);
  if (bursts == 0 || std::max(bursts, all) % std::min(bursts, all) != 0) return {};
  const auto in_step = [&](std::int64_t burst) {
    return (((burst + 1) * all) + bursts - 1) / bursts;
  };
  std::int64_t offset = least_offset;
  for (std::int64_t j = 0; j < bursts; ++j) {
    const std::int64_t ready = count_until(times, consumer.recorded[gaps[j]].entered - least_lag);
    if (ready < all) offset = std::max(offset, in_step(j) - ready);
  }
  Pairing pairing;
  for (std::int64_t j = 0; j < bursts; ++j) {
    const std::int64_t before = j == 0 ? 0 : pairing.needs.back();
    const std::int64_t need =
        pairing.needs.emplace_back(std::clamp<std::int64_t>(in_step(j) - offset, 0, all));
    if (need == before) continue;
    ++pairing.waits;
    const Cycle lag = consumer.recorded[gaps[j]].entered - times[need - 1];
    if (lag < consumer.steps[gaps[j]].compute_cycles) pairing.lags.push_back(lag);
  }
  return pairing;
}

// Data cannot be written before it is read, so a writer needs less evidence than a reader.
Pairing best_pairing(const Processor& consumer, StepKind kind, const std::vector<std::size_t>& gaps,
                     const std::vector<Cycle>& times) {
  const bool writes = kind == StepKind::write;
  Pairing tightest = pair_up(consumer, gaps, times, -std::ssize(times), writes ? 0 : 1);
  if (tightest.is_prompt() && (writes || tightest.mostly_waits())) return tightest;
  Pairing plain = writes ? pair_up(consumer, gaps, times, 0, 0) : Pairing();
  plain.explains_gaps = plain.mostly_waits();
  return plain;
}

bool add_waits_in_order(Processor& consumer, StepKind kind, const std::vector<Cycle>& times,
                        Step wait, bool paced) {
  const std::vector<std::size_t> gaps = loop_of(consumer, kind).gaps;
  const Pairing pairing = best_pairing(consumer, kind, gaps, times);
  const std::vector<std::int64_t>& needs = pairing.needs;
  // A writer that starts before the reader has anything is not writing its data.
  if (needs.empty() || (!pairing.explains_gaps && needs.front() == 0)) return false;
  Insertions insertions(consumer);
  std::int64_t taken = 0;
  for (std::size_t j = 0; j < needs.size(); ++j) {
    wait.amount = needs[j] - std::exchange(taken, needs[j]);
    if (wait.amount == 0) continue;
    const Cycle waited = times[needs[j] - 1] - insertions.gap_start(gaps[j]);
    if (waited > 0 && pairing.explains_gaps) {
      insertions.turn_into_waits(gaps[j], waited, {wait}, paced);
    } else {
      wait.wait_is_in_next_gap = paced;
      insertions.add_after_computing(gaps[j], wait);
    }
  }
  insertions.apply();
  return true;
}

bool has_step(const Processor& processor, bool (*test)(StepKind)) {
  return std::ranges::any_of(processor.steps, test, &Step::kind);
}

// `semaphore` is this pair's own, since a wait uses its counts up.
void tie(Processor& producer, StepKind kind, Processor& consumer, std::uint32_t semaphore,
         bool paced) {
  const Loop loop = loop_of(producer, kind);
  if (loop.ends.empty()) return;
  const Step wait{.semaphore = semaphore, .kind = StepKind::wait_semaphore, .on_queue = true};
  const StepKind other = kind == StepKind::read ? StepKind::write : StepKind::read;
  const bool tied =
      has_step(consumer, is_transfer)
          ? add_waits_in_order(consumer, other, loop.end_times, wait, paced)
          : kind == StepKind::read && add_waits_for(consumer, loop.end_times, wait, paced);
  if (!tied) return;
  Insertions insertions(producer);
  for (const std::size_t end : loop.ends) {
    insertions.add(
        end, {.amount = 1, .semaphore = semaphore, .kind = StepKind::signal, .on_queue = true});
  }
  insertions.apply();
}

}  // namespace

void add_queue_waits(Program& program) {
  std::map<TileId, std::vector<Processor*>> cores;
  for (Processor& processor : program.processors) cores[processor.tile].push_back(&processor);
  for (const auto& [tile, processors] : cores) {
    // Below this, semaphores are named after their senders.
    auto semaphore = static_cast<std::uint32_t>(program.processors.size());
    for (const StepKind kind : {StepKind::read, StepKind::write}) {
      for (Processor* producer : processors) {
        for (Processor* consumer : processors) {
          if (producer != consumer)
            tie(*producer, kind, *consumer, semaphore++, program.keeps_pace);
        }
      }
    }
  }
}

bool add_waits_for(Processor& processor, const std::vector<Cycle>& times, Step wait, bool paced) {
  Insertions insertions(processor);
  std::vector<std::size_t> gaps;
  std::vector<Cycle> lags;
  std::size_t long_gaps = 0;
  const auto last_in = [&](std::size_t step) {
    return count_until(times, processor.recorded[step].entered - 1);
  };
  for (std::size_t i = 0; i < processor.steps.size(); ++i) {
    const Step& step = processor.steps[i];
    if (step.kind == StepKind::pause || step.compute_cycles <= kPromptCycles) continue;
    ++long_gaps;
    if (last_in(i) == 0 || times[last_in(i) - 1] <= insertions.gap_start(i)) continue;
    gaps.push_back(i);
    lags.push_back(processor.recorded[i].entered - times[last_in(i) - 1]);
  }
  if (gaps.empty()) return false;
  // One long gap has nothing else to explain it. Among many, chance would scatter the lags.
  const bool steady =
      gaps.size() > 2 && 10 * spread(lags) <= median(lags) && 2 * gaps.size() > long_gaps;
  if (long_gaps > 1 && median(lags) > kPromptCycles &&
      !(steady && has_step(processor, is_transfer)))
    return false;

  std::int64_t taken = 0;
  for (const std::size_t gap : gaps) {
    const std::int64_t count = last_in(gap);
    wait.amount = count - std::exchange(taken, count);
    insertions.turn_into_waits(gap, times[count - 1] - insertions.gap_start(gap), {wait}, paced);
  }
  insertions.apply();
  return true;
}

}  // namespace npe::detail
