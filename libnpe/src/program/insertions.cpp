#include "program/insertions.hpp"

#include <algorithm>
#include <utility>

namespace npe::detail {

void Insertions::add(std::size_t before, const Step& step) {
  pending_.push_back({before, step, {gap_start(before), gap_start(before)}});
}

void Insertions::turn_into_waits(std::size_t step, Cycle cycles, const std::vector<Step>& waits,
                                 bool paced) {
  const Cycle start = gap_start(step);
  for (Step wait : waits) {
    wait.wait_is_in_next_gap = paced;
    add(step, wait);
  }
  pending_.back().times.left = start + cycles;
  processor_->steps[step].compute_cycles -= cycles;
  if (paced) add(step, {.compute_cycles = cycles, .kind = StepKind::pause});
}

void Insertions::add_after_computing(std::size_t step, Step wait) {
  wait.compute_cycles = std::exchange(processor_->steps[step].compute_cycles, 0);
  add(step, wait);
}

void Insertions::apply() {
  if (pending_.empty()) return;
  std::ranges::stable_sort(pending_, {}, &Insertion::before);
  const std::vector<Step> steps = std::exchange(processor_->steps, {});
  const std::vector<StepTimes> recorded = std::exchange(processor_->recorded, {});
  processor_->steps.reserve(steps.size() + pending_.size());
  processor_->recorded.reserve(steps.size() + pending_.size());
  auto next = pending_.begin();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (; next != pending_.end() && next->before == i; ++next) {
      processor_->steps.push_back(next->step);
      processor_->recorded.push_back(next->times);
    }
    processor_->steps.push_back(steps[i]);
    processor_->recorded.push_back(recorded[i]);
  }
  pending_.clear();
}

}  // namespace npe::detail
