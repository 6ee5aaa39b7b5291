#pragma once

#include <cstddef>
#include <vector>

#include "program/program.hpp"

namespace npe::detail {

/// Steps to add to a traced processor. Until apply(), its old steps keep their indices.
class Insertions {
 public:
  explicit Insertions(Processor& processor) : processor_(&processor) {}

  /// When the trace shows the computing that is left in front of a step to begin.
  Cycle gap_start(std::size_t step) const {
    return processor_->recorded[step].entered - processor_->steps[step].compute_cycles;
  }
  /// Adds a step that takes no time, before the computing of step `before`.
  void add(std::size_t before, const Step& step);
  /// Turns the first `cycles` of a step's computing into `waits`. With `paced`, a pause follows
  /// them that fills whatever they leave of that time.
  void turn_into_waits(std::size_t step, Cycle cycles, const std::vector<Step>& waits, bool paced);
  /// Adds a wait between a step's computing and its call.
  void add_after_computing(std::size_t step, Step wait);
  void apply();

 private:
  struct Insertion {
    std::size_t before = 0;
    Step step;
    StepTimes times;
  };

  Processor* processor_;
  std::vector<Insertion> pending_;
};

}  // namespace npe::detail
