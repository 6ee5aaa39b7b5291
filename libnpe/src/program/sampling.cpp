#include "program/sampling.hpp"

#include <numeric>
#include <span>

#include "support/arithmetic.hpp"

namespace npe::detail::program {
namespace {

// A program whose first rounds are unlike the rest starts with samples that are this much longer.
constexpr double kUnsettledWork = 8;
constexpr double kFewestRounds = 4;
// Congestion is chaotic, so two short samples may agree by chance and both be 3% off. They settle
// an op alone only if they are all but equal. Otherwise they must be long, or agree with a third.
constexpr double kEqualShare = 0.0002;
constexpr double kSettledShare = 0.007;
constexpr double kNearShare = 0.015;
constexpr double kLongSampleWork = 250'000;
// Rounding can leave samples much as they were, and then their agreement shows nothing.
constexpr double kLeastGrowth = 1.3;
constexpr double kMostSampleWork = 1'000'000;  // About five seconds.

using Rounds = std::vector<std::int64_t>;

double product_of(std::span<const std::int64_t> rounds) {
  return std::accumulate(rounds.begin(), rounds.end(), 1.0,
                         [](double product, std::int64_t next) { return product * as_real(next); });
}

struct SamplePlan {
  double weight = 1;
  Rounds limits;
  bool keeps_output = true;
};

// One loop is cut: the outermost of which a few rounds are `affordable`, counted in innermost
// rounds. Two lengths of it give the time of its round. Each loop around it runs once, and in one
// more sample twice, which gives the time of that loop's round.
std::vector<SamplePlan> plan_samples(const Rounds& all, double affordable) {
  if (product_of(all) <= 2 * affordable) return {{}};
  std::size_t cut = 0;
  const auto within = [&] { return product_of(std::span(all).subspan(cut + 1)); };
  while (3 * within() > affordable) ++cut;
  const double around = product_of(std::span(all).first(cut));
  const auto budget = static_cast<std::int64_t>(affordable / within());
  const std::int64_t shorter = std::max<std::int64_t>(1, budget / 8);
  const std::int64_t longer =
      cut == 0 ? budget - shorter : std::min(all[cut], (around > 1 ? 4 : 7) * shorter);
  const auto cut_to = [&](std::int64_t rounds) {
    Rounds limits = all;
    std::fill_n(limits.begin(), cut, 1);
    limits[cut] = rounds;
    return limits;
  };
  const double beyond = around * as_real(all[cut] - shorter) / as_real(longer - shorter);
  if (cut == 0) return {{beyond, cut_to(longer)}, {1 - beyond, cut_to(shorter)}};

  std::vector<SamplePlan> plans;
  for (std::size_t depth = 0; depth < cut; ++depth) {
    if (all[depth] == 1) continue;
    const double further = product_of(std::span(all).first(depth)) * as_real(all[depth] - 1);
    plans.emplace_back(SamplePlan{further, cut_to(shorter)}).limits[depth] = 2;
  }
  // An inner loop is timed without the output, whose burst of writes varies from run to run.
  plans.insert(plans.end(), {{2 - around, cut_to(shorter)},
                             {beyond, cut_to(longer), false},
                             {-beyond, cut_to(shorter), false}});
  return plans;
}

// Calls `visit` with each rolled loop, its depth, and 1 if its first round stands apart before it.
template <class Visit>
void for_each_loop(Program& program, const Visit& visit) {
  for (Processor& processor : program.processors) {
    std::vector<std::int64_t> open;
    std::int64_t just_closed = 0;
    for (Step& step : processor.steps) {
      if (auto* loop = step.as<LoopBegin>()) {
        open.push_back(loop->rounds);
        if (loop->rounds > 1) visit(*loop, open.size() - 1, just_closed == 1 ? 1 : 0);
      }
      just_closed = step.is<LoopEnd>() ? open.back() : 0;
      if (step.is<LoopEnd>()) open.pop_back();
    }
  }
}

}  // namespace

double work_of(const Program& program) {
  constexpr double kStepWork = 0.05;
  constexpr double kTransferWork = 0.3;
  constexpr double kBytesPerWork = 2048 / (1 - kTransferWork);
  double work = 0;
  for (const Processor& processor : program.processors) {
    std::vector<double> times{1};
    for (const Step& step : processor.steps) {
      if (step.is<LoopBegin>())
        times.push_back(times.back() * as_real(step.as<LoopBegin>()->rounds));
      if (step.is<LoopEnd>()) times.pop_back();
      const auto* transfer = step.as<Transfer>();
      work += times.back() *
              (transfer ? kTransferWork + (as_real(transfer->bytes) / kBytesPerWork) : kStepWork);
    }
  }
  return work;
}

void settle(const std::function<std::pair<double, double>(Budget)>& time_at) {
  Budget budget{kWholeOpWork, kFirstSampleWork};
  double time_before = 0;
  double work_before = 0;
  for (double step_before = HUGE_VAL;; ++budget.doublings) {
    const auto [time, work] = time_at(budget);
    if (work == 0 || work > kMostSampleWork) return;
    if (work < kLeastGrowth * work_before) continue;
    const double step = std::abs(time - time_before) / std::max(1.0, time);
    const bool is_confirmed = step_before <= kNearShare || work > kLongSampleWork;
    if (step <= (is_confirmed ? kSettledShare : kEqualShare)) return;
    time_before = time;
    work_before = work;
    step_before = step;
  }
}

std::int64_t Loop::rounds(std::int64_t own) const {
  if (limit_ >= most_rounds_) return own;
  const double share = as_real(own) / as_real(most_rounds_);
  return std::max<std::int64_t>(1, std::llround(share * as_real(limit_)));
}

Loop LoopNest::loop(std::int64_t most_rounds, std::size_t depth) {
  all_rounds.resize(std::max(all_rounds.size(), depth + 1), 1);
  all_rounds[depth] = std::max(all_rounds[depth], most_rounds);
  return {most_rounds, depth < limits.size() ? limits[depth] : INT64_MAX};
}

std::vector<Sample> sample(const std::function<Program(LoopNest&)>& write, Budget budget,
                           Warnings& warnings) {
  // Inner loops run twice, since their first round alone may lack most of the work.
  constexpr std::size_t kDeepest = 16;
  LoopNest probe{Rounds(kDeepest, 2)};
  probe.limits[0] = 1;
  std::vector<Sample> samples;
  samples.push_back({1, write(probe)});
  const Rounds& all = probe.all_rounds;
  Rounds probed = all;
  for (std::size_t depth = 0; depth < std::min(all.size(), kDeepest); ++depth)
    probed[depth] = std::min(all[depth], probe.limits[depth]);
  if (probed == all) return samples;

  const double round_work = work_of(samples.front().program) / product_of(probed);
  const double rounds =
      (probe.settles ? 1 : kUnsettledWork) * budget.sample_work / std::max(1.0, round_work);
  const double affordable = round_work * product_of(all) <= budget.whole_work
                                ? HUGE_VAL
                                : std::ldexp(std::max(rounds, kFewestRounds), budget.doublings);
  // Each round has a few steps on each processor, so this is known before they are written.
  std::size_t probed_steps = 0;
  for (const Processor& processor : samples.front().program.processors)
    probed_steps += processor.steps.size();
  constexpr double kSureMargin = 4;
  if (std::isinf(budget.whole_work) &&
      as_real(static_cast<std::int64_t>(probed_steps)) * product_of(all) / product_of(probed) >
          kSureMargin * kMaxSteps)
    throw InputError(fmt::format("all {:.0f} rounds of its loops are more than {} steps",
                                 product_of(all), kMaxSteps));
  samples.clear();
  for (const auto& [weight, limits, keeps_output] : plan_samples(all, affordable)) {
    LoopNest nest{limits, keeps_output};
    samples.push_back({weight, write(nest)});
  }
  if (samples.size() == 1) return samples;
  warnings.add("extrapolated", [&] {
    return fmt::format(
        "the op's loops have {:.0f} iterations, so its time is extrapolated from shorter "
        "simulations. Timelines and lists of transfers show only one of those",
        product_of(all));
  });
  return samples;
}

// Processors must stay in step, so the loops of one depth count as one loop whose rounds are the
// common divisor of theirs.
std::vector<Sample> sample(const Program& rolled, Budget budget, Warnings& warnings) {
  Program whole = rolled;
  Rounds common;
  for_each_loop(whole, [&](const LoopBegin& loop, std::size_t depth, int apart) {
    common.resize(std::max(common.size(), depth + 1));
    common[depth] = std::gcd(common[depth], loop.rounds + apart);
  });
  const auto write = [&](LoopNest& nest) {
    Program cut = rolled;
    for_each_loop(cut, [&](LoopBegin& loop, std::size_t depth, int apart) {
      const std::int64_t rounds = nest.loop(common[depth], depth).rounds(common[depth]);
      loop.rounds =
          std::max<std::int64_t>(1, ((loop.rounds + apart) / common[depth] * rounds) - apart);
    });
    return cut;
  };
  return sample(write, budget, warnings);
}

}  // namespace npe::detail::program
