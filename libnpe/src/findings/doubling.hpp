#pragma once

#include <functional>

#include "run/run.hpp"

namespace npe::detail::findings {

/// The verdict by experiment: simulates the run with its suspects twice as fast, alone and then in
/// pairs. A gain must show both in the run's end and in `time_of` its outcome.
Bottleneck verdict_by_doubling(const run::Run& run,
                               const std::function<double(const engine::Outcome&)>& time_of,
                               const Control& control);

}  // namespace npe::detail::findings
