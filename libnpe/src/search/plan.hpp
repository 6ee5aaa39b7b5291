#pragma once

#include "graph/op_set.hpp"
#include "npe/plan.hpp"

namespace npe::detail::search {

/// `whole` is the run before any selection.
RunPlan plan_run(const graph::OpSet& set, const graph::OpSet& whole, const PlanOptions& options,
                 const Control& control);

}  // namespace npe::detail::search
