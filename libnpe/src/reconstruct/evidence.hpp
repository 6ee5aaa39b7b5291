#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "whatif/change.hpp"

namespace npe::detail::reconstruct {

/// How much less, and how much more, a step's computing may be than a trace suggests. Where the
/// lighter reading moves work to a step, its `less_cycles` are negative.
struct Doubt {
  Cycle less_cycles = 0;
  Cycle more_cycles = 0;
};

struct ProcessorEvidence {
  std::optional<Cycle> measured_end;
  bool is_inferred = false;                  ///< A compute engine, of which there are no records.
  std::vector<program::StepTimes> recorded;  ///< When the trace shows each step. May be empty.
  Cycle later_start_cycles = 0;  ///< Than in the program, where that stands for several calls.
};

/// What was measured of a program, or inferred from its trace. Empty for most other programs.
struct Evidence {
  bool is_traced = false;
  bool has_inferred_waits = false;
  bool has_unseen_consumer = false;  ///< Nothing shows what takes the data that some core reads.
  bool predates_change = false;      ///< So the measured times are another program's.
  std::optional<Cycle> measured_cycles;
  /// The measured time over the simulated one, where inferred waits leave part of it unexplained.
  double padding_factor = 1;
  std::map<int, Cycle> first_timestamps;      ///< By device id, on the chip's own clock.
  std::vector<Cycle> zone_cycles;             ///< By zone, or empty.
  std::vector<ProcessorEvidence> processors;  ///< By index, which no change alters; or empty.
  std::vector<std::pair<program::StepRef, Doubt>> doubts;
  whatif::TilesAtWork tiles_at_work;
  /// Whether its inferred write barriers may as well be flushes. Null if they cannot. Only ranges
  /// need to know, so the first to ask pays for the simulation that tells.
  std::function<bool(const Control&)> flushes_fit;

  bool may_only_flush(const Control& control) const { return flushes_fit && flushes_fit(control); }
  /// `simulated_cycles` are those of the run that reconstructing ends with.
  void pad_to_measurement(Cycle simulated_cycles) {
    if (!has_inferred_waits || simulated_cycles == 0) return;
    padding_factor = std::max(1.0, static_cast<double>(measured_cycles.value_or(0)) /
                                       static_cast<double>(simulated_cycles));
  }
  const ProcessorEvidence& of(std::size_t processor) const {
    static const ProcessorEvidence kNothing;
    return processors.empty() ? kNothing : processors[processor];
  }
  Cycle padded(Cycle cycles) const {
    return device::whole_cycles(static_cast<double>(cycles) * padding_factor);
  }
  void note_change() {
    predates_change = true;
    forget_steps();
  }
  /// For when the program's steps are rewritten.
  void forget_steps() {
    doubts.clear();
    for (ProcessorEvidence& processor : processors) processor.recorded = {};
  }
};

/// As whatif::apply_change, and drops the evidence that no longer holds.
inline Warnings change_with_evidence(const Change& change, program::Program& program,
                                     Evidence& evidence) {
  const bool is_ported = change.to_device && change.to_device->name() != program.device().name;
  Warnings warnings = whatif::apply_change(change, program, evidence.tiles_at_work);
  evidence.note_change();
  if (is_ported) evidence.tiles_at_work = nullptr;
  return warnings;
}

}  // namespace npe::detail::reconstruct
