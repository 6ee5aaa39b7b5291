#pragma once

#include "graph/op_set.hpp"
#include "importers/ops_report.hpp"

namespace npe::detail::importers {

/// The report's rows as calls, with an identity for each tensor.
graph::Flow infer_flow(const OpsReport& report);

/// A run of the report's rows: equal ones together, each with its op or with why it has none.
/// Without a device in `options`, it is the one that the report shows.
graph::OpSet model_report(const OpsReport& report, const ReadOptions& options);

/// A run of traced ops, joined to the rows of its report if it has one. `arch` is the run's, if
/// known, and `problem` says why its report cannot be read.
graph::OpSet join_traces(std::vector<trace::OpFiles> listing, const OpsReport* report,
                         const std::string& arch, const std::string& problem);

}  // namespace npe::detail::importers
