#pragma once

#include <map>

#include "npe/analyze.hpp"

namespace npe::detail::analysis {

/// What a caller that keeps programs or runs adds to the options.
struct Keeping {
  std::map<std::size_t, npe::Program> loaded;  ///< By index; these are not read again.
  bool baselines = false;                      ///< They keep their details.
  bool details = false;                        ///< So do the runs.
};

/// Takes an op's index and result, on the thread that made it. There is no run for an op that takes
/// an equal one's result.
using ResultSink =
    std::function<void(std::size_t, OpResult, const std::optional<npe::Run>&, const Control&)>;

/// The one loop that analyses a run. Returns the ops that failed.
std::vector<OpError> for_each_result(const npe::OpSet& ops, const AnalyzeOptions& options,
                                     const Keeping& keeping, const ResultSink& sink);

}  // namespace npe::detail::analysis
