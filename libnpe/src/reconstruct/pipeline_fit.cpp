#include "reconstruct/pipeline_fit.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "support/median.hpp"
#include "support/thresholds.hpp"

// A dependency holds if what it waits for never comes late, and it explains a gap if that comes
// just as the gap ends. So the engine gets the most work, and each queue the least depth, with
// which nothing is late. Of the shapes that the blocks allow, the one that explains most is kept.
namespace npe::detail::reconstruct {
namespace {

using Shares = std::vector<double>;  // By block: how much of the port's data is through.
using Through = std::vector<std::int64_t>;
using BlockTime = Cycle DataBlock::*;

Shares shares_of(const DataPort& port) {
  Shares shares;
  shares.reserve(port.blocks.size());
  double bytes = 0;
  for (const DataBlock& block : port.blocks)
    shares.push_back(bytes += static_cast<double>(std::max<std::int64_t>(1, block.bytes)));
  for (double& share : shares) share /= bytes;
  return shares;
}

std::int64_t largest_block(const Through& through) {
  std::int64_t largest = through.front();
  for (std::size_t i = 1; i < through.size(); ++i)
    largest = std::max(largest, through[i] - through[i - 1]);
  return largest;
}

// Output blocks that need the same rounds form a group. The first waits for it, and the last pops.
bool opens_group(const Through& through, std::size_t i) {
  return through[i] > (i == 0 ? 0 : through[i - 1]);
}
bool closes_group(const Through& through, std::size_t i) {
  return i + 1 == through.size() || through[i + 1] > through[i];
}

// How much of a block's spare computing was a wait that ended at `enabled`.
Cycle waited_until(Cycle enabled, const DataBlock& block) {
  const Cycle lag = std::max<Cycle>(0, block.asked - enabled - threshold::kJitterCycles);
  return lag <= share_of(block.spare_cycles, threshold::kWaitLagShare) ? block.spare_cycles : 0;
}

// When each slot of an input's queue is popped, by the three times of a DataBlock.
struct Pops {
  std::vector<Cycle> latest;
  std::vector<Cycle> earliest;
  std::vector<Cycle> not_before;
};

// One way to match a core's outputs to its inputs.
class Shape {
 public:
  Shape(const CorePorts& core, const trace::ComputeSpan* span, const std::vector<Shares>& inputs,
        const std::vector<Shares>& outputs)
      : core_(core), span_(span) {
    Shares cuts{1};
    for (const auto* ports : {&inputs, &outputs}) {
      for (const Shares& port : *ports) cuts.insert(cuts.end(), port.begin(), port.end());
    }
    std::ranges::sort(cuts);
    cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
    widths_.resize(cuts.size());
    std::adjacent_difference(cuts.begin(), cuts.end(), widths_.begin());
    const auto through_of = [&](const Shares& port) {
      Through through;
      through.reserve(port.size());
      for (const double share : port)
        through.push_back(std::ranges::upper_bound(cuts, share) - cuts.begin());
      return through;
    };
    std::ranges::transform(inputs, std::back_inserter(inputs_), through_of);
    std::ranges::transform(outputs, std::back_inserter(outputs_), through_of);
    for (const DataPort& port : core.outputs)
      all_cycles_ = std::max(all_cycles_, port.blocks.back().done);
    for (const DataPort& port : core.inputs)
      all_cycles_ = std::max(all_cycles_, port.blocks.back().done);
  }

  bool explains_more(Cycle unexplained_cycles, Cycle so_far) const {
    return unexplained_cycles + threshold::kJitterCycles +
               share_of(all_cycles_, threshold::kWorthExplainingShare) <
           so_far;
  }
  bool is_better(const PipelineFit& one, const PipelineFit& other) const {
    return explains_more(one.unexplained_cycles, other.unexplained_cycles);
  }

  // Where the outputs, or the compute threads' spans, show how long the engine takes.
  PipelineFit fit(Cycle most_work_cycles) const {
    std::vector<Cycle> deadlines(rounds(), device::kMaxCycles);
    if (span_) deadlines.back() = span_->end;
    for_each_group([&](std::int64_t round, const DataBlock& first) {
      deadlines[round] = std::min(deadlines[round], first.asked);
    });
    const Cycle work = span_ && span_->busy_cycles
                           ? *span_->busy_cycles
                           : std::min(most_work_cycles, most_work(deadlines));
    std::int64_t groups = threshold::kUsualDepth;
    while (groups < rounds() && holds_engine_back(work, groups)) groups *= 2;
    PipelineFit best = with_engine(work, groups);
    if (!outputs_.empty() && !holds_engine_back(work, 1)) {
      // Where the gaps cannot tell, a kernel that is short of L1 for its inputs is so throughout.
      PipelineFit single = with_engine(work, 1);
      if (has_single_buffer(best) ? !is_better(best, single) : is_better(single, best))
        best = std::move(single);
    }
    if (span_ && std::ranges::none_of(best.inputs, ever_waited)) {
      add_room_deadlines(threshold::kUsualDepth, deadlines);
      const Cycle rest = work - most_work(deadlines);
      if (rest > share_of(work, threshold::kWaitLagShare)) best.epilogue_cycles = rest;
    }
    if (span_ || inputs_.size() != 1 || outputs_.size() != 1) return best;
    // A sender's own packets fill its gaps, so they are no sign of an engine.
    if (core_.outputs[0].sends) return without_engine();
    const std::int64_t blocks =
        rounds() / std::max(largest_block(inputs_[0]), largest_block(outputs_[0]));
    if (work > blocks * threshold::kJitterCycles) return best;
    PipelineFit direct = without_engine();
    return is_better(best, direct) ? best : direct;
  }

  // Where only the inputs' waits for room can show it.
  std::optional<PipelineFit> fit_unseen_engine() const {
    Cycle spare_cycles = 0;
    for (const DataPort& port : core_.inputs) {
      // Before its queue is full, a processor has nothing to wait for.
      if (port.blocks.size() > 1 && port.blocks[1].spare_cycles > threshold::kPromptCycles)
        return std::nullopt;
      for (const DataBlock& block : port.blocks) spare_cycles += block.spare_cycles;
    }
    std::optional<PipelineFit> best;
    for (std::int64_t blocks = 2; blocks <= threshold::kDeepestUnseenQueue; ++blocks) {
      std::vector<Cycle> deadlines(rounds(), device::kMaxCycles);
      if (add_room_deadlines(blocks, deadlines) < threshold::kEarlyRounds) break;
      PipelineFit rival = with_engine(most_work(deadlines), 0);
      if (!best || is_better(rival, *best)) best = std::move(rival);
    }
    const bool explains =
        best && explains_more(best->unexplained_cycles, spare_cycles) &&
        best->unexplained_cycles <= share_of(spare_cycles, threshold::kWaitLagShare);
    return explains ? best : std::nullopt;
  }

 private:
  std::int64_t rounds() const { return std::ssize(widths_); }

  static bool ever_waited(const PortFit& port) {
    return std::ranges::max(port.waited_cycles) > threshold::kPromptCycles;
  }
  static bool has_single_buffer(const PipelineFit& fit) {
    return std::ranges::any_of(fit.inputs, [](const PortFit& input) {
      return input.through.size() > 1 && input.depth == largest_block(input.through);
    });
  }

  // If queues hold so many blocks, a round is over when its room is taken again. Returns how often.
  std::int64_t add_room_deadlines(std::int64_t blocks, std::vector<Cycle>& deadlines) const {
    std::int64_t count = 0;
    for (std::size_t port = 0; port < inputs_.size(); ++port) {
      for (std::size_t i = blocks; i < inputs_[port].size(); ++i, ++count) {
        Cycle& deadline = deadlines[inputs_[port][i - blocks] - 1];
        deadline = std::min(deadline, core_.inputs[port].blocks[i].asked);
      }
    }
    return count;
  }

  // With the last round of each group of output blocks, and its first block.
  template <class Visit>
  void for_each_group(const Visit& visit) const {
    for (std::size_t port = 0; port < outputs_.size(); ++port) {
      for (std::size_t i = 0; i < outputs_[port].size(); ++i) {
        if (opens_group(outputs_[port], i))
          visit(outputs_[port][i] - 1, core_.outputs[port].blocks[i]);
      }
    }
  }

  // Rounds that no output takes stay in its queue.
  std::int64_t output_depth(std::size_t port, std::int64_t groups) const {
    return std::max(groups * largest_block(outputs_[port]), rounds() - outputs_[port].back());
  }

  // When each round has its data and, unless `groups` is 0, room in queues that hold that many.
  std::vector<Cycle> earliest_starts(BlockTime time, std::int64_t groups) const {
    std::vector<Cycle> starts(rounds(), span_ ? span_->start : core_.start);
    const auto hold = [&](std::int64_t round, const DataBlock& block) {
      if (round < rounds()) starts[round] = std::max(starts[round], block.*time);
    };
    for (std::size_t port = 0; port < inputs_.size(); ++port) {
      for (std::size_t i = 0; i < inputs_[port].size(); ++i)
        hold(i == 0 ? 0 : inputs_[port][i - 1], core_.inputs[port].blocks[i]);
    }
    for (std::size_t port = 0; groups > 0 && port < outputs_.size(); ++port) {
      const std::int64_t depth = output_depth(port, groups);
      std::int64_t popped = 0;
      for (std::size_t i = 0; i < outputs_[port].size(); ++i) {
        if (closes_group(outputs_[port], i))
          hold(std::exchange(popped, outputs_[port][i]) + depth, core_.outputs[port].blocks[i]);
      }
    }
    return starts;
  }

  std::vector<Cycle> ends_after(std::vector<Cycle> starts, Cycle work) const {
    double end = 0;
    for (std::int64_t round = 0; round < rounds(); ++round) {
      end = std::max(end, static_cast<double>(starts[round])) +
            (static_cast<double>(work) * widths_[round]);
      starts[round] = device::whole_cycles(end);
    }
    return starts;
  }

  Cycle most_work(const std::vector<Cycle>& deadlines) const {
    const std::vector<Cycle> starts = earliest_starts(&DataBlock::done, 0);
    std::vector<Cycle> ends;
    Cycle low = 0;
    for (Cycle high = 2 * std::max(all_cycles_, span_ ? span_->end : 0); low < high;) {
      const Cycle work = (low + high + 1) / 2;
      ends = starts;
      ends = ends_after(std::move(ends), work);
      if (std::ranges::equal(ends, deadlines, std::less_equal())) {
        low = work;
      } else {
        high = work - 1;
      }
    }
    return low;
  }

  bool holds_engine_back(Cycle work, std::int64_t groups) const {
    const std::vector<Cycle> free = ends_after(earliest_starts(&DataBlock::earliest_done, 0), work);
    const std::vector<Cycle> held =
        ends_after(earliest_starts(&DataBlock::earliest_done, groups), work);
    std::int64_t balance = 0;
    std::int64_t all = 0;
    for_each_group([&](std::int64_t round, const DataBlock& first) {
      ++all;
      balance +=
          held[round] > std::max(free[round], first.asked) + threshold::kJitterCycles ? 1 : 0;
    });
    return balance > share_of(all, threshold::kLateShare);
  }

  // An output that waited longer than the work explains shows that its round took longer.
  PipelineFit with_engine(Cycle work, std::int64_t groups) const {
    PipelineFit fit;
    fit.work_cycles = fit.least_work_cycles = work;
    fit.compute_cycles.reserve(rounds());
    std::vector<Cycle> seen_ends(rounds(), device::kMaxCycles);
    std::vector<Cycle> awaited_from(rounds(), device::kMaxCycles);
    for_each_group([&](std::int64_t round, const DataBlock& first) {
      if (first.asked >= seen_ends[round]) return;
      seen_ends[round] = first.asked;
      awaited_from[round] = first.free - threshold::kJitterCycles;
    });
    if (span_ && span_->end < seen_ends.back()) {
      seen_ends.back() = span_->end;
      awaited_from.back() = 0;
    }
    std::vector<Cycle> ends = earliest_starts(&DataBlock::done, groups);
    double share = 0;
    for (std::int64_t round = 0; round < rounds(); ++round) {
      const Cycle before = share_of(work, share);
      Cycle cycles = share_of(work, share += widths_[round]) - before;
      const Cycle start = std::max(ends[round], round == 0 ? 0 : ends[round - 1]);
      const Cycle longer = seen_ends[round] - start - cycles;
      if (!outputs_.empty() && round + 1 == outputs_[0][0]) fit.first_lag_cycles = longer;
      if (start + cycles >= awaited_from[round] && longer > threshold::kJitterCycles) {
        cycles += longer;
        fit.unexplained_cycles += longer;
      }
      fit.compute_cycles.push_back(cycles);
      ends[round] = std::min(start + cycles, seen_ends[round]);
    }
    std::partial_sum(ends.rbegin(), ends.rend(), ends.rbegin(), std::ranges::min);
    const std::vector<Cycle> sure_ends =
        ends_after(earliest_starts(&DataBlock::not_done_before, groups), 0);
    for (std::size_t port = 0; port < inputs_.size(); ++port)
      add_input(port, {ends, ends, sure_ends}, fit);
    for (std::size_t port = 0; port < outputs_.size(); ++port)
      add_output(port, output_depth(port, groups), ends, fit);
    return fit;
  }

  PipelineFit without_engine() const {
    PipelineFit fit;
    fit.is_direct = true;
    const auto pops_by = [&](BlockTime time) {
      std::vector<Cycle> pops;
      for (std::size_t i = 0; i < outputs_[0].size(); ++i) {
        if (closes_group(outputs_[0], i))
          pops.resize(outputs_[0][i], core_.outputs[0].blocks[i].*time);
      }
      pops.resize(rounds(), device::kMaxCycles);
      return pops;
    };
    add_input(0,
              {pops_by(&DataBlock::done), pops_by(&DataBlock::earliest_done),
               pops_by(&DataBlock::not_done_before)},
              fit);
    add_output(0, 0, ends_after(earliest_starts(&DataBlock::done, 0), 0), fit);
    return fit;
  }

  static Cycle unexplained_of(const PortFit& fit, const DataPort& port) {
    Cycle cycles = 0;
    for (std::size_t i = 0; i < port.blocks.size(); ++i)
      cycles += port.blocks[i].spare_cycles - fit.waited_cycles[i];
    return cycles;
  }

  void add_output(std::size_t index, std::int64_t depth, const std::vector<Cycle>& pushes,
                  PipelineFit& fit) const {
    const DataPort& port = core_.outputs[index];
    PortFit& own = fit.outputs.emplace_back(PortFit{outputs_[index], depth, {}});
    own.waited_cycles.reserve(port.blocks.size());
    for (std::size_t i = 0; i < port.blocks.size(); ++i) {
      own.waited_cycles.push_back(opens_group(own.through, i)
                                      ? waited_until(pushes[own.through[i] - 1], port.blocks[i])
                                      : 0);
    }
    fit.unexplained_cycles += unexplained_of(own, port);
  }

  // A queue that never filled shows only a least depth, and is taken to be double-buffered.
  void add_input(std::size_t index, const Pops& pops, PipelineFit& fit) const {
    const DataPort& port = core_.inputs[index];
    const Through& through = inputs_[index];
    std::vector<std::int64_t> needs;
    needs.reserve(through.size());
    std::int64_t least = largest_block(through);
    for (std::size_t i = 0; i < through.size(); ++i) {
      const DataBlock& block = port.blocks[i];
      const auto slots_held_at = [&](Cycle time, const std::vector<Cycle>& times) {
        return through[i] - (std::ranges::lower_bound(times, time) - times.begin());
      };
      needs.push_back(slots_held_at(block.asked + threshold::kJitterCycles, pops.earliest));
      least = std::max(least, slots_held_at(block.began, pops.not_before));
    }
    std::ranges::sort(needs, std::greater());
    PortFit& best = fit.inputs.emplace_back();
    for (const std::int64_t wanted :
         {std::max(needs.front(), threshold::kUsualDepth * largest_block(through)), needs.front(),
          needs[needs.size() / 2]}) {
      if (std::max(least, wanted) == best.depth && !best.through.empty()) continue;
      PortFit own{through, std::max(least, wanted), {}};
      own.waited_cycles.reserve(through.size());
      for (std::size_t i = 0; i < through.size(); ++i) {
        const std::int64_t round = through[i] - own.depth - 1;
        own.waited_cycles.push_back(round < 0 ? 0
                                              : waited_until(pops.latest[round], port.blocks[i]));
      }
      if (best.through.empty() ||
          explains_more(unexplained_of(own, port), unexplained_of(best, port)))
        best = std::move(own);
    }
    fit.unexplained_cycles += unexplained_of(best, port);
  }

  const CorePorts& core_;
  const trace::ComputeSpan* span_;
  std::vector<double> widths_;  // Each round's share of the work.
  std::vector<Through> inputs_;
  std::vector<Through> outputs_;
  Cycle all_cycles_ = 0;
};

// For each block of an output, the share of all inputs that can have been there when it began.
Shares arrived_before(const DataPort& output, const CorePorts& core,
                      const std::vector<Shares>& inputs) {
  Shares arrived(output.blocks.size(), 1);
  for (std::size_t port = 0; port < inputs.size(); ++port) {
    const std::vector<DataBlock>& blocks = core.inputs[port].blocks;
    std::size_t count = 0;
    for (std::size_t i = 0; i < arrived.size(); ++i) {
      while (count < blocks.size() && blocks[count].not_done_before < output.blocks[i].began)
        ++count;
      arrived[i] = std::min(arrived[i], count == 0 ? 0 : inputs[port][count - 1]);
    }
  }
  return arrived;
}

}  // namespace

// An elementwise op streams its outputs. A matmul gives them in groups, each after many inputs.
std::optional<PipelineFit> fit_pipeline(const CorePorts& core, const trace::ComputeSpan* span,
                                        Cycle most_work_cycles) {
  if (std::ranges::any_of(core.outputs, &DataPort::first_waits_for_signal)) most_work_cycles = 0;
  std::vector<Shares> inputs;
  std::ranges::transform(core.inputs, std::back_inserter(inputs), shares_of);
  if (core.outputs.empty()) {
    const Shape shape(core, span, inputs, {});
    return span ? shape.fit(most_work_cycles) : shape.fit_unseen_engine();
  }
  std::vector<Shares> arrived;
  arrived.reserve(core.outputs.size());
  for (const DataPort& port : core.outputs) arrived.push_back(arrived_before(port, core, inputs));
  std::optional<PipelineFit> best;
  const std::size_t count = core.outputs.front().blocks.size();
  for (std::size_t group = 1; group <= count; ++group) {
    if (count % group != 0) continue;
    std::vector<Shares> outputs;
    bool is_early = false;
    for (std::size_t port = 0; port < arrived.size(); ++port) {
      Shares& shares = outputs.emplace_back(shares_of(core.outputs[port]));
      for (std::size_t i = 0; i < shares.size(); ++i) {
        const double wanted = shares[std::min(shares.size(), ((i / group) + 1) * group) - 1];
        is_early |= arrived[port][i] < wanted;
        shares[i] = std::min(wanted, arrived[port][i]);
      }
    }
    if (is_early && best) continue;
    const Shape shape(core, span, inputs, outputs);
    PipelineFit rival = shape.fit(most_work_cycles);
    if (best && shape.is_better(*best, rival)) continue;
    // Nothing else can hold the first output up, so it tells shapes apart that are otherwise equal.
    const auto is_prompter = [](const PipelineFit& one, const PipelineFit& other) {
      return 2 * (std::max<Cycle>(0, one.first_lag_cycles) + threshold::kJitterCycles) <
             other.first_lag_cycles;
    };
    if (!best || shape.is_better(rival, *best) || is_prompter(rival, *best)) {
      best = std::move(rival);
    } else if (!is_prompter(*best, rival)) {
      best->least_work_cycles = std::min(best->least_work_cycles, rival.work_cycles);
    }
  }
  return best;
}

void join_inputs_if_better(CorePorts& core, const trace::ComputeSpan* span, PipelineFit& fit) {
  if (core.inputs.size() != 1 || core.outputs.size() != 1) return;
  const std::vector<DataBlock>& blocks = core.inputs[0].blocks;
  const std::size_t rounds = core.outputs[0].blocks.size();
  const std::size_t inputs = blocks.size() / rounds;
  if (blocks.size() % rounds != 0 || inputs < 2 || inputs > threshold::kMostInputs) return;
  CorePorts joined = core;
  joined.inputs[0].blocks.clear();
  Cycle inner_cycles = 0;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (i % inputs == 0) {
      joined.inputs[0].blocks.push_back(blocks[i]);
      continue;
    }
    DataBlock& all = joined.inputs[0].blocks.back();
    all.bytes += blocks[i].bytes;
    all.end = blocks[i].end;
    all.done = blocks[i].done;
    all.earliest_done = blocks[i].earliest_done;
    all.not_done_before = blocks[i].not_done_before;
    inner_cycles += blocks[i].spare_cycles;
  }
  std::optional<PipelineFit> rival = fit_pipeline(joined, span);
  if (!rival) return;
  const Cycle margin =
      threshold::kJitterCycles + share_of(blocks.back().done, threshold::kWorthExplainingShare);
  const Cycle gain = fit.unexplained_cycles - rival->unexplained_cycles - inner_cycles;
  if (gain > margin) {
    core = std::move(joined);
    fit = std::move(*rival);
  } else if (gain > -margin) {
    fit.least_work_cycles = std::min(fit.least_work_cycles, rival->work_cycles);
  }
}

}  // namespace npe::detail::reconstruct
