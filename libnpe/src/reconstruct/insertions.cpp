#include "reconstruct/insertions.hpp"

#include <algorithm>
#include <utility>

namespace npe::detail {

void Insertions::add(std::size_t before, const Effect& effect) {
  pending_.push_back({before, {.effect = effect}, {gap_start(before), gap_start(before)}});
}

void Insertions::turn_into_waits(std::size_t step, Cycle cycles, const std::vector<Effect>& waits) {
  for (const Effect& wait : waits) add(step, wait);
  pending_.back().times.left += cycles;
  processor_->steps[step].compute_cycles -= cycles;
}

void Insertions::add_after_computing(std::size_t step, const Effect& wait) {
  const Cycle cycles = std::exchange(processor_->steps[step].compute_cycles, 0);
  add(step, wait);
  pending_.back().step.compute_cycles = cycles;
}

void Insertions::apply() {
  if (pending_.empty()) return;
  std::ranges::stable_sort(pending_, {}, &Insertion::before);
  const std::vector<Step> steps = std::exchange(processor_->steps, {});
  const std::vector<StepTimes> recorded = std::exchange(processor_->recorded, {});
  const std::vector<bool> has_no_end = std::exchange(*has_no_recorded_end_, {});
  processor_->steps.reserve(steps.size() + pending_.size());
  processor_->recorded.reserve(steps.size() + pending_.size());
  auto next = pending_.begin();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (; next != pending_.end() && next->before == i; ++next) {
      processor_->steps.push_back(next->step);
      processor_->recorded.push_back(next->times);
      has_no_recorded_end_->push_back(!next->step.is_wait());
    }
    processor_->steps.push_back(steps[i]);
    processor_->recorded.push_back(recorded[i]);
    has_no_recorded_end_->push_back(has_no_end[i]);
  }
  pending_.clear();
}

}  // namespace npe::detail
