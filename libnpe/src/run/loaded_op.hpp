#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "npe/pipeline.hpp"
#include "run/readings.hpp"
#include "run/run.hpp"
#include "support/warnings.hpp"

namespace npe::detail::run {

/// Which op a trace or a program is.
struct OpLabel {
  std::string name;
  std::optional<std::int64_t> id;
  std::optional<std::uint64_t> metal_trace_id;
  std::vector<std::string> files;
};

class CommonOp;

/// What an npe::Program holds: the steps, and their runs so far. Safe to share between threads.
struct LoadedOp {
  explicit LoadedOp(std::shared_ptr<const program::Program> steps)
      : shared_program(std::move(steps)), program(*shared_program) {}

  std::shared_ptr<const program::Program> shared_program;
  const program::Program& program;
  reconstruct::Evidence evidence;
  OpLabel label;
  Warnings warnings;
  std::optional<npe::Program> baseline;
  std::vector<Change> changes;  ///< Those that lead from the baseline to this.
  /// The ttnn call that it models, after those changes, and what that takes of a core's L1.
  std::optional<npe::Op> call;
  std::int64_t l1_bytes = 0;
  /// A long op, or a call of several. `program` is then only one sample of it.
  bool is_sampled = false;
  /// Of a traced call with others alike: the op that stands for them all, after the same changes.
  /// The call has that op's steps and runs, and its own measurements.
  std::optional<npe::Program> common;
  std::shared_ptr<CommonOp> alike_calls;

  const LoadedOp& unchanged() const { return baseline ? baseline->data() : *this; }
  /// Simulates only if no earlier run has what is asked for.
  std::shared_ptr<const engine::Outcome> outcome(const RunOptions& options,
                                                 const Control& control) const;
  using Samples = std::vector<std::pair<double, npe::Program>>;  ///< Each with its weight.
  /// Of an op that is sampled. The first call simulates longer and longer ones until they agree.
  const Samples& samples(Model model, const Control& control) const;
  /// Of a long ttnn op, from short samples alone. None if it is as quick to simulate it whole.
  std::optional<Cycle> rough_cycles(Model model, const Control& control) const;
  std::vector<SampleRun> sample_runs(Model model, const Control& control) const;
  void remember(engine::Outcome outcome, std::optional<engine::Outcome> ideal = std::nullopt) const;
  /// Likewise worked out once; see congestion_free_ends().
  std::vector<engine::ChipOutcome> free_ends(const engine::Outcome& real,
                                             const Control& control) const;
  Cycle end_of(Reading reading, Model model, const Control& control) const;
  /// Calls `find` only once for each model.
  Findings remembered_advice(Model model, const Control& control,
                             const std::function<Findings()>& find) const;

 private:
  struct Memory {
    std::timed_mutex mutex;
    std::shared_ptr<const engine::Outcome> outcome;
    std::vector<engine::ChipOutcome> free_ends;
  };
  struct ReadingMemory {
    std::timed_mutex mutex;
    std::optional<Cycle> end;
  };
  struct SampleMemory {
    std::timed_mutex mutex;
    Samples samples;
  };
  struct AdviceMemory {
    std::timed_mutex mutex;
    std::array<std::unique_ptr<Findings>, 3> by_model;
  };
  mutable AdviceMemory advice_;
  mutable std::array<SampleMemory, 3> samples_by_model_;
  mutable std::array<Memory, 3> by_model_;
  mutable std::array<std::array<ReadingMemory, 3>, 3> by_model_and_reading_;
};

npe::Program make_program(program::Program program, OpLabel label, Warnings warnings = {},
                          std::optional<npe::Program> baseline = std::nullopt,
                          std::vector<Change> changes = {}, reconstruct::Evidence evidence = {});

npe::Program make_program(std::shared_ptr<const program::Program> program, OpLabel label,
                          Warnings warnings, reconstruct::Evidence evidence);

/// `changes` lead from the baseline's call to this one. Those of transfers are applied here.
/// It keeps the baseline's neighbours.
npe::Program make_program(const npe::Op& call, OpLabel label,
                          std::optional<npe::Program> baseline = std::nullopt,
                          std::vector<Change> changes = {},
                          std::vector<program::Neighbour> neighbours = {});

}  // namespace npe::detail::run
