#pragma once

#include "importers/report_target.hpp"

namespace npe::detail::importers {

/// What equal rows with equal shards come to.
struct Modelled {
  std::optional<npe::Op> op;
  std::string reason;  ///< Why there is none.
  std::optional<MemoryConfig> output_memory;
};

/// What the run shows of a row, and its own cells do not.
struct RowContext {
  std::vector<std::optional<MemoryConfig>> shards;  ///< In which its inputs' producers left them.
  std::optional<Shape> true_shape;                  ///< Where its cells repeat a cached program's.
  bool has_hidden_dimensions = false;
  std::vector<Shape> values = {};  // NOLINT(readability-redundant-member-init): of its inputs.
  bool is_traced = false;
  NPE_FIELDS(shards, true_shape, has_hidden_dimensions, values, is_traced)
};

Modelled model_row(const OpsReport& report, const CallCells& cells, const ReportedTarget& target,
                   const RowContext& context);

}  // namespace npe::detail::importers
