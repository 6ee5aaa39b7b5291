#include "reconstruct/insertions.hpp"

#include <algorithm>
#include <utility>

namespace npe::detail::reconstruct {

void Insertions::add(std::size_t before, const program::Step& step, program::StepTimes times) {
  if (pending_.empty()) pending_.reserve(std::min<std::size_t>(processor_->steps.size(), 32));
  pending_.push_back({before, step, times, {}});
}

void Insertions::add(std::size_t before, const program::Effect& effect) {
  add(before, {.effect = effect}, {gap_start(before), gap_start(before)});
}

void Insertions::turn_into_waits(std::size_t step, Cycle cycles,
                                 const std::vector<program::Effect>& waits) {
  for (const program::Effect& wait : waits) add(step, wait);
  pending_.back().times.left += cycles;
  processor_->steps[step].compute_cycles -= cycles;
}

void Insertions::add_after_computing(std::size_t step, const program::Effect& wait) {
  const Cycle cycles = std::exchange(processor_->steps[step].compute_cycles, 0);
  add(step, wait);
  pending_.back().step.compute_cycles = cycles;
  pending_.back().estimate = std::exchange(notes_->estimates[step], {});
}

void Insertions::apply() {
  if (pending_.empty()) return;
  if (!std::ranges::is_sorted(pending_, {}, &Insertion::before))
    std::ranges::stable_sort(pending_, {}, &Insertion::before);
  const std::vector<program::Step> steps = std::exchange(processor_->steps, {});
  const std::vector<program::StepTimes> recorded = std::exchange(*recorded_, {});
  const std::vector<bool> has_no_end = std::exchange(notes_->has_no_recorded_end, {});
  const std::vector<Estimate> estimates = std::exchange(notes_->estimates, {});
  processor_->steps.reserve(steps.size() + pending_.size());
  recorded_->reserve(steps.size() + pending_.size());
  notes_->estimates.reserve(steps.size() + pending_.size());
  const auto append = [&](const Insertion& one, bool has_no_recorded_end) {
    processor_->steps.push_back(one.step);
    recorded_->push_back(one.times);
    notes_->estimates.push_back(one.estimate);
    notes_->has_no_recorded_end.push_back(has_no_recorded_end);
  };
  auto next = pending_.begin();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (; next != pending_.end() && next->before == i; ++next) {
      if (i > 0 && next->step.is_wait() && next->step.compute_cycles == 0)
        next->times.entered = std::min(next->times.entered, recorded_->back().left);
      append(*next, !next->step.is_wait());
    }
    append({i, steps[i], recorded[i], estimates[i]}, has_no_end[i]);
  }
  pending_.clear();
}

std::vector<Insertions> insertions_for(TracedProgram& traced) {
  std::vector<Insertions> all;
  all.reserve(traced.notes.size());
  for (std::uint32_t i = 0; i < traced.notes.size(); ++i) all.emplace_back(traced, i);
  return all;
}

}  // namespace npe::detail::reconstruct
