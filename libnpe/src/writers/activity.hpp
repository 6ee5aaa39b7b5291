#pragma once

#include <cstdint>
#include <vector>

#include "program/program.hpp"

namespace npe::detail::writers {

enum class Activity : std::uint8_t { issue, wait, compute };

/// Calls `visit(step index, activity, start, end)` for each stretch of a processor's time, in
/// order. The processor must be unrolled. `now` and `times` are its start and its steps' times,
/// simulated or recorded.
template <class Visit>
void for_each_activity(const program::Processor& processor, Cycle now,
                       const std::vector<program::StepTimes>& times, const Visit& visit) {
  for (std::uint32_t i = 0; i < times.size(); ++i) {
    const program::Step& step = processor.steps[i];
    const auto until = [&](Cycle end, Activity activity) {
      if (end > now) visit(i, activity, now, end);
      now = std::max(now, end);
    };
    until(times[i].entered, Activity::compute);
    if (!step.is_wait()) until(times[i].entered + step.call_cycles, Activity::issue);
    until(times[i].left, Activity::wait);
  }
}

}  // namespace npe::detail::writers
