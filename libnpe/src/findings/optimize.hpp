#pragma once

#include "npe/pipeline.hpp"
#include "run/run.hpp"

namespace npe::detail::findings {

Optimum search_layouts(const run::Run& run, const SearchOptions& options, const Control& control);

}  // namespace npe::detail::findings
