#pragma once

#include "search/space.hpp"

// Gains that no edit of single calls can have, because they change the model's tensors.
namespace npe::detail::search {

/// Batches of a few rows are each padded to a whole tile. This plans the run again with such
/// batches folded into rows, and gives what that gains beyond `choice`.
std::optional<Rewrite> folding_rewrite(Space& space, const Choice& choice, const Control& control);

/// For each attention that is written out as two matmuls and a softmax.
std::vector<Rewrite> attention_rewrites(Space& space, const Choice& choice, const Control& control);

}  // namespace npe::detail::search
