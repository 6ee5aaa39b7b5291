#include "reconstruct/hand_overs.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "support/median.hpp"
#include "support/thresholds.hpp"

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

Loop loop_of(const Processor& processor, TransferKind kind) {
  const std::vector<Step>& steps = processor.steps;
  Loop loop;
  bool in_burst = false;
  std::size_t longest = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    if (step.compute_cycles > steps[longest].compute_cycles) longest = i;
    const auto* transfer = step.as<Transfer>();
    const auto* barrier = step.as<Barrier>();
    const bool ends_burst =
        barrier != nullptr && barrier->buffer() ==
                       (kind == TransferKind::read ? CommandBuffer::reads : CommandBuffer::writes);
    if (transfer && transfer->kind == kind && !transfer->signals() &&
        !std::exchange(in_burst, true)) {
      loop.gaps.push_back(longest);
    } else if (ends_burst && std::exchange(in_burst, false)) {
      while (steps[i].exit_cycles() == 0 && steps[i + 1].is_wait() &&
             steps[i + 1].compute_cycles == 0)
        ++i;
      loop.ends.push_back(i + 1);
      loop.end_times.push_back(processor.recorded[i].left);
    }
    if (!steps[i].is<ZoneBegin>() && !steps[i].is<ZoneEnd>() && i + 1 < steps.size())
      longest = i + 1;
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

  bool is_prompt() const { return !lags.empty() && median(lags) <= threshold::kPromptCycles; }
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
Pairing best_pairing(const Processor& consumer, TransferKind kind,
                     const std::vector<std::size_t>& gaps, const std::vector<Cycle>& times) {
  const bool writes = kind == TransferKind::write;
  Pairing tightest = pair_up(consumer, gaps, times, -std::ssize(times), writes ? 0 : 1);
  if (tightest.is_prompt() && (writes || tightest.mostly_waits())) return tightest;
  Pairing plain = writes ? pair_up(consumer, gaps, times, 0, 0) : Pairing();
  plain.explains_gaps = plain.mostly_waits();
  return plain;
}

bool add_waits_in_order(TracedProgram& traced, std::uint32_t index, TransferKind kind,
                        const std::vector<Cycle>& times, const WaitFor& wait_for) {
  const Processor& consumer = traced.program.processors[index];
  const std::vector<std::size_t> gaps = loop_of(consumer, kind).gaps;
  const Pairing pairing = best_pairing(consumer, kind, gaps, times);
  const std::vector<std::int64_t>& needs = pairing.needs;
  // A writer that starts before the reader has anything is not writing its data.
  if (needs.empty() || (!pairing.explains_gaps && needs.front() == 0)) return false;
  Insertions insertions(traced, index);
  std::int64_t taken = 0;
  for (std::size_t j = 0; j < needs.size(); ++j) {
    if (needs[j] == taken) continue;
    const Effect wait = wait_for(needs[j] - std::exchange(taken, needs[j]));
    const Cycle waited = times[needs[j] - 1] - insertions.gap_start(gaps[j]);
    if (waited > 0 && pairing.explains_gaps) {
      insertions.turn_into_waits(gaps[j], waited, {wait});
    } else {
      insertions.add_after_computing(gaps[j], wait);
    }
  }
  insertions.apply();
  return true;
}

bool has_transfers(const Processor& processor) {
  return std::ranges::any_of(processor.steps, &Step::is<Transfer>);
}

// A reader's barriers hand over data, and a writer's hand over room. Each such pair gets a queue of
// its own, of which only that half is known.
void tie(TracedProgram& traced, std::uint32_t first, TransferKind kind, std::uint32_t second) {
  Program& program = traced.program;
  const Loop loop = loop_of(program.processors[first], kind);
  if (loop.ends.empty()) return;
  const bool gives_data = kind == TransferKind::read;
  const auto queue = static_cast<std::uint32_t>(program.queues.size());
  const WaitFor wait_for = [&](std::int64_t count) {
    return QueueStep{count, queue, gives_data ? QueueCall::wait_front : QueueCall::reserve};
  };
  const TransferKind other = gives_data ? TransferKind::write : TransferKind::read;
  const bool tied = has_transfers(program.processors[second])
                        ? add_waits_in_order(traced, second, other, loop.end_times, wait_for)
                        : gives_data && add_waits_for(traced, second, loop.end_times, wait_for);
  if (!tied) return;
  program.queues.push_back({"inferred"});
  Insertions insertions(traced, first);
  for (const std::size_t end : loop.ends)
    insertions.add(end, QueueStep{1, queue, gives_data ? QueueCall::push : QueueCall::pop});
  insertions.apply();
}

}  // namespace

void add_queue_waits(TracedProgram& traced) {
  std::map<TileId, std::vector<std::uint32_t>> cores;
  for (std::uint32_t i = 0; i < traced.program.processors.size(); ++i) {
    const Processor& processor = traced.program.processors[i];
    if (!processor.recorded.empty()) cores[processor.tile].push_back(i);
  }
  for (const auto& [tile, processors] : cores) {
    for (const TransferKind kind : {TransferKind::read, TransferKind::write}) {
      for (const std::uint32_t first : processors) {
        for (const std::uint32_t second : processors) {
          if (first != second) tie(traced, first, kind, second);
        }
      }
    }
  }
}

bool add_waits_for(TracedProgram& traced, std::uint32_t index, const std::vector<Cycle>& times,
                   const WaitFor& wait_for) {
  const Processor& processor = traced.program.processors[index];
  Insertions insertions(traced, index);
  std::vector<std::size_t> gaps;
  std::vector<Cycle> lags;
  std::size_t long_gaps = 0;
  const auto last_in = [&](std::size_t step) {
    return count_until(times, processor.recorded[step].entered - 1);
  };
  for (std::size_t i = 0; i < processor.steps.size(); ++i) {
    const Step& step = processor.steps[i];
    if (step.compute_cycles <= threshold::kPromptCycles) continue;
    ++long_gaps;
    if (last_in(i) == 0 || times[last_in(i) - 1] <= insertions.gap_start(i)) continue;
    gaps.push_back(i);
    lags.push_back(processor.recorded[i].entered - times[last_in(i) - 1]);
  }
  if (gaps.empty()) return false;
  // One long gap has nothing else to explain it. Among many, chance would scatter the lags.
  const bool steady = gaps.size() > 2 &&
                      static_cast<double>(spread(lags)) <=
                          threshold::kSteadyLagScatter * static_cast<double>(median(lags)) &&
                      2 * gaps.size() > long_gaps;
  if (long_gaps > 1 && median(lags) > threshold::kPromptCycles &&
      !(steady && has_transfers(processor)))
    return false;

  std::int64_t taken = 0;
  for (const std::size_t gap : gaps) {
    const std::int64_t count = last_in(gap);
    const Effect wait = wait_for(count - std::exchange(taken, count));
    insertions.turn_into_waits(gap, times[count - 1] - insertions.gap_start(gap), {wait});
  }
  insertions.apply();
  return true;
}

}  // namespace npe::detail
