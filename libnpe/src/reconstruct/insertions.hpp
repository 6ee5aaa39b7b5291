#pragma once

#include <cstddef>
#include <vector>

#include "program/program.hpp"

namespace npe::detail {

/// A program while it is being reconstructed.
struct TracedProgram {
  Program program;
  /// By processor and step: the trace shows when it began but not when it ended, so any time that
  /// it blocked is part of the computing after it.
  std::vector<std::vector<bool>> has_no_recorded_end;
};

/// Steps to add to a traced processor. Until apply(), its old steps keep their indices.
class Insertions {
 public:
  Insertions(TracedProgram& traced, std::uint32_t processor)
      : processor_(&traced.program.processors[processor]),
        has_no_recorded_end_(&traced.has_no_recorded_end[processor]) {}

  /// When the trace shows the computing that is left in front of a step to begin.
  Cycle gap_start(std::size_t step) const {
    return processor_->recorded[step].entered - processor_->steps[step].compute_cycles;
  }
  /// Adds a step that takes no time, before the computing of step `before`.
  void add(std::size_t before, const Effect& effect);
  /// Turns the first `cycles` of a step's computing into `waits`.
  void turn_into_waits(std::size_t step, Cycle cycles, const std::vector<Effect>& waits);
  /// Adds a wait between a step's computing and its call.
  void add_after_computing(std::size_t step, const Effect& wait);
  void apply();

 private:
  struct Insertion {
    std::size_t before = 0;
    Step step;
    StepTimes times;
  };

  Processor* processor_;
  std::vector<bool>* has_no_recorded_end_;
  std::vector<Insertion> pending_;
};

}  // namespace npe::detail
