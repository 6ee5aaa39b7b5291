#pragma once

#include "npe/pipeline.hpp"
#include "run/run.hpp"

namespace npe::detail {

Optimum search_layouts(const Run& run, const SearchOptions& options, const Control& control);

}  // namespace npe::detail
