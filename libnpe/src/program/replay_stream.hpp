#pragma once

#include <vector>

#include "program/program.hpp"
#include "program/semaphores.hpp"
#include "trace/trace.hpp"

namespace npe::detail {

/// One processor's steps. Each transfer event's `detail` must already be its step's target.
/// Adds the stream's time in each zone to the program's zones.
std::vector<Step> replay_stream(Trace& trace, std::uint32_t stream_index, const SemaphorePlan& plan,
                                const Device& device, Program& program);

}  // namespace npe::detail
