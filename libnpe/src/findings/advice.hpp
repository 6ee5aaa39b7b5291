#pragma once

#include "run/run.hpp"

namespace npe::detail {

/// Whether the run's last processor spends a long time in recorded gaps, which may hold waits on
/// circular buffers that a change would shorten too.
bool may_hide_waits(const Run& run);

/// Simulates the changes that suit the program, and adds the best to `findings`.
void add_advice(const Run& run, const Control& control, Findings& findings);

}  // namespace npe::detail
