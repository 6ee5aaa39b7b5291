#pragma once

#include <array>

#include "run/run.hpp"

namespace npe::detail::findings {

/// An op's unpadded time in each Reading.
using Ends = std::array<Cycle, 3>;

struct Gain {
  double speedup = 1;
  std::array<double, 2> range{1, 1};
};

/// Whether the readings of a run's program can differ at all.
bool is_certain(const run::Run& run);

/// `unchanged` is the run of the op as it was given. The range covers the readings, chaos, the
/// model's own error on a real card, and whatever that run misses of the measured time.
Gain gain_between(const Ends& before, const Ends& after, const run::Run& unchanged);

/// The factor by which a gain on a real card may differ from the model's, either way.
double card_margin(double speedup);
/// Likewise for a ttnn op that runs other kernels after the change.
double kernel_margin(double speedup);

/// Whether the simulation ends far from where the trace does.
bool is_far_off(const run::Run& run);

/// Whether the core that ends last spends a long time computing, which in a trace may hide waits
/// that a change would shorten too.
bool may_hide_waits(const run::Run& run);

}  // namespace npe::detail::findings
