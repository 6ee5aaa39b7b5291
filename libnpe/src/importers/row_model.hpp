#pragma once

#include "importers/report_target.hpp"

namespace npe::detail::importers {

/// What equal rows with equal shards come to.
struct Modelled {
  std::optional<npe::Op> op;
  std::string reason;  ///< Why there is none.
  std::optional<MemoryConfig> output_memory;
};

/// `inherited` is the memory in which each input's producer left it, where that is known.
Modelled model_row(const OpsReport& report, const CallCells& cells, const ReportedTarget& target,
                   std::vector<std::optional<MemoryConfig>> inherited);

}  // namespace npe::detail::importers
