#pragma once

#include "graph/op_set.hpp"
#include "npe/op.hpp"

namespace npe::detail::search {

/// Whether it gives another device or other constants, and leaves the call itself alone.
bool only_changes_chip(const Change& change);

/// As ops::changed_op. But where the other chip has other cores or banks, or no room for the call,
/// its tensors are sharded there in the same way, and a config that was chosen by hand is tuned.
npe::Op ported(const npe::Op& op, const Change& change);

/// A run with its ops on the other chip, where they have no measurements. One that cannot run there
/// loses its model, and keeps its time.
graph::OpSet ported(const graph::OpSet& set, const Change& change, const Control& control);

}  // namespace npe::detail::search
