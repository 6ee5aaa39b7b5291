#pragma once

#include "importers/ops_report.hpp"

namespace npe::detail::importers {

/// What a report ran on, as all its evidence shows.
struct ReportedTarget {
  npe::Target target;
  Core grid;                       ///< The cores that ttnn could use.
  std::string text;                ///< Such as "P150, with the kernels of ttnn 0.66".
  std::vector<std::string> notes;  ///< Where the evidence leaves a choice.
  std::vector<Warning> warnings;
  std::optional<std::int64_t> position;  ///< As the options give it.
};

/// A device or a release in `options` outranks the evidence.
ReportedTarget find_target(const OpsReport& report, const ReadOptions& options);

/// The grid of a row that had fewer cores than the whole chip, as a sub-device has.
Core grid_of(const CallCells& cells, const ReportedTarget& whole);

}  // namespace npe::detail::importers
