#pragma once

#include <functional>

#include "run/run.hpp"

namespace npe::detail {

/// How a search may use the machine.
struct Effort {
  Model model = Model::fast;
  int jobs = 1;
  /// Called now and then, from any thread. It may throw to stop.
  std::function<void()> check;
};

/// Whether the run's last processor spends a long time in recorded gaps, which may hold waits on
/// circular buffers that a change would shorten too.
bool may_hide_waits(const Program& program, const Outcome& outcome);

/// Simulates the changes that suit the program, and adds the best to `findings`. The program's
/// absorbed waits must have been removed.
void add_advice(const Run& run, const Effort& effort, Findings& findings);

}  // namespace npe::detail
