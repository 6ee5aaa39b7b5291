#pragma once

#include <optional>
#include <vector>

#include "reconstruct/ports.hpp"

// A core's work goes in *rounds*, cut wherever a block of any port ends. In each round the compute
// engine takes one slot from every input's queue, computes, and puts one into every output's.
namespace npe::detail::reconstruct {

/// How one port's blocks meet its queue.
struct PortFit {
  std::vector<std::int64_t> through;  ///< By block: the rounds up to its end.
  std::int64_t depth = 0;             ///< In slots.
  std::vector<Cycle> waited_cycles;   ///< By block: how much of its spare computing was a wait.
};

struct PipelineFit {
  std::vector<Cycle> compute_cycles;  ///< By round.
  bool is_direct = false;  ///< There is no engine, and the output takes from the input's queue.
  std::vector<PortFit> inputs;
  std::vector<PortFit> outputs;
  Cycle unexplained_cycles = 0;
  Cycle first_lag_cycles = 0;   ///< How much later the first output came than even rounds give.
  Cycle work_cycles = 0;        ///< Of those even rounds, in all.
  Cycle least_work_cycles = 0;  ///< Among the shapes that explain as much.
  /// Of the work, what may have come in one lump at the end, had the inputs' queues been shallow.
  Cycle epilogue_cycles = 0;
};

/// The simplest pipeline that explains the core's gaps, if any does. `span` may be null.
/// Work beyond `most_work_cycles` goes only to the rounds that show it.
std::optional<PipelineFit> fit_pipeline(const CorePorts& core, const trace::ComputeSpan* span,
                                        Cycle most_work_cycles = device::kMaxCycles);

/// A reader that waits for each of an op's inputs in turn has several blocks for each round. If
/// that explains more than `fit`, this joins them in `core` and fits again.
void join_inputs_if_better(CorePorts& core, const trace::ComputeSpan* span, PipelineFit& fit);

}  // namespace npe::detail::reconstruct
