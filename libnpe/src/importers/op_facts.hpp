#pragma once

#include "graph/op_set.hpp"
#include "importers/ops_report.hpp"

namespace npe::detail::importers {

/// Gives a report's op what its rows say of it, and the least time that its work takes on `device`.
void describe(const CallCells& cells, const npe::Device& device, graph::Node& node);

}  // namespace npe::detail::importers
