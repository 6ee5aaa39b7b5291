#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "run/run.hpp"

namespace npe::detail::writers {

struct PipelineView {
  std::vector<std::uint32_t> processors;
  Cycle first = 0;
  Cycle last = 0;  ///< 0 stands for the op's end.
  /// A row of more than twice as many stretches has those shorter than a column summed up.
  std::int64_t columns = 150;
};

/// Those on the critical path and those that finish last, on silicon and in the simulation.
/// One that does nothing is of no interest.
std::vector<std::uint32_t> processors_of_interest(const run::Run& run);

/// What some processors do in a span of time, as JSON for the report page. Its size grows with
/// the view's processors and columns only. Throws InputError if the op has no such view.
std::string pipeline_json(const run::Run& run, PipelineView view);

}  // namespace npe::detail::writers
