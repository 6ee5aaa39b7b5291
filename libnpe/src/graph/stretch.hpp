#pragma once

#include "graph/op_set.hpp"

namespace npe::detail::graph {

/// The part of a run that is analysed.
struct Stretch {
  std::vector<bool> has;  ///< By call.
  std::string text;       ///< Such as "the last replay of its Metal trace".
  /// No pass repeats, so Selection::execution has to count the calls of each op.
  bool counts_each_op = false;
  double left_out_ns = 0;                  ///< As RunTotal's.
  std::vector<std::string> notes = {};     // NOLINT(readability-redundant-member-init)
  std::vector<std::string> problems = {};  // NOLINT(readability-redundant-member-init)
};

Stretch everything(const Flow& flow);
/// By its signposts, its replays or its passes. Throws InputError for one that the run lacks.
Stretch find_stretch(const Flow& flow, const Selection& selection);

}  // namespace npe::detail::graph
