#pragma once

#include <map>

#include "graph/total.hpp"
#include "search/steps.hpp"

namespace npe::detail::search {

/// The device calls of a run, with their models and what its total counts of them.
class RunCalls {
 public:
  /// `whole` is the run before any selection.
  RunCalls(const graph::OpSet& set, const graph::OpSet& whole, const graph::Total& total);

  /// As if it ran outside the part that was taken.
  DeviceCall uncounted(std::int64_t call) const;
  /// `call` is the launch's own on one chip. It has no op if the chips run different ones.
  DeviceCall counted(std::int64_t call, const graph::CountedLaunch& launch) const;

  const graph::Flow& flow;
  const graph::Total& total;

 private:
  std::vector<const graph::Node*> model_of_;  // By call.
  std::vector<std::int64_t> selected_of_;
  std::map<const graph::CountedLaunch*, std::int64_t> positions_;  // Of the selected ones.
};

/// A step for each row of the busiest chip. Equal rows are one site.
Steps report_steps(const RunCalls& calls);
/// A step for each of the script's own calls, within the part that was taken or not.
Steps script_steps(const RunCalls& calls);

}  // namespace npe::detail::search
