#pragma once

#include "reconstruct/insertions.hpp"
#include "reconstruct/semaphores.hpp"
#include "trace/trace.hpp"

namespace npe::detail::reconstruct {

struct StreamOptions {
  bool op_reads = false;  ///< Whether any processor has a traced read.
  bool op_writes = false;
  bool keep_recorded = false;  ///< Fill ProcessorEvidence::recorded.
};

/// Fills in the steps of the program's processor `stream_index`, and adds the stream's time in each
/// zone to the evidence. Each transfer event's `detail` must already be its step's target.
StepNotes replay_stream(trace::Trace& trace, std::uint32_t stream_index, const SemaphorePlan& plan,
                        const StreamOptions& options, program::Program& program,
                        Evidence& evidence);

}  // namespace npe::detail::reconstruct
