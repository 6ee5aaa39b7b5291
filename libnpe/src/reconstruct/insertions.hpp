#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "reconstruct/evidence.hpp"
#include "trace/trace.hpp"

namespace npe::detail::reconstruct {

/// How sure the split of a gap is, into a wait and then a step's computing.
struct Estimate {
  Doubt doubt;
  Cycle queueing_cycles = 0;  ///< The wait would have been shorter by this on an idle chip.
};

/// What is known of a processor's steps, and needed only while they are reconstructed.
struct StepNotes {
  /// By step: the trace shows when it began but not when it ended, so any time that it blocked is
  /// part of the computing after it.
  std::vector<bool> has_no_recorded_end;
  std::vector<Estimate> estimates;          ///< By step, where times are recorded.
  std::vector<std::uint32_t> group_starts;  ///< The steps before which a transaction id is set.
};

/// A program while it is being reconstructed.
struct TracedProgram {
  program::Program program;
  Evidence evidence;
  std::vector<StepNotes> notes;  ///< By processor.
  std::map<device::TileId, trace::ComputeSpan> compute_spans;
  bool may_have_pipelines = false;  ///< If so, the recorded times are kept.

  auto& recorded(std::size_t processor) { return evidence.processors[processor].recorded; }
  const auto& recorded(std::size_t processor) const { return evidence.of(processor).recorded; }
};

/// Steps to add to a traced processor. Until apply(), its old steps keep their indices.
class Insertions {
 public:
  Insertions(TracedProgram& traced, std::uint32_t processor)
      : processor_(&traced.program.processors[processor]),
        recorded_(&traced.recorded(processor)),
        notes_(&traced.notes[processor]) {}

  /// When the trace shows the computing that is left in front of a step to begin.
  Cycle gap_start(std::size_t step) const {
    return (*recorded_)[step].entered - processor_->steps[step].compute_cycles;
  }
  /// Adds a step before the computing of step `before`, after those added there so far.
  void add(std::size_t before, const program::Step& step, program::StepTimes times);
  /// Likewise, for one that takes no time.
  void add(std::size_t before, const program::Effect& effect);
  /// Turns the first `cycles` of a step's computing into `waits`.
  void turn_into_waits(std::size_t step, Cycle cycles, const std::vector<program::Effect>& waits);
  /// Adds a wait between a step's computing and its call.
  void add_after_computing(std::size_t step, const program::Effect& wait);
  void apply();

 private:
  struct Insertion {
    std::size_t before = 0;
    program::Step step;
    program::StepTimes times;
    Estimate estimate;
  };

  program::Processor* processor_;
  std::vector<program::StepTimes>* recorded_;
  StepNotes* notes_;
  std::vector<Insertion> pending_;
};

/// One for each processor.
std::vector<Insertions> insertions_for(TracedProgram& traced);

}  // namespace npe::detail::reconstruct
