#pragma once

#include <functional>

#include "search/steps.hpp"

namespace npe::detail::search {

/// What `search` gives for those steps and options, from the cache on disk if it is there.
RunPlan remembered_plan(const Steps& run, const PlanOptions& options,
                        const std::function<RunPlan()>& search);

}  // namespace npe::detail::search
