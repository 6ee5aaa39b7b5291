#pragma once

#include <optional>

#include "run/run.hpp"

namespace npe::detail::findings {

/// The start of each processor's work, which stands in for a long op when many changes are tried.
struct Excerpt {
  program::Program program;
  reconstruct::Evidence evidence;
  double share = 1;  ///< Of the op's transfers.
  double miss = 0;   ///< By this share its time differs from that part of the op's.
};

/// Nothing if the op is short, or goes on otherwise than it starts.
std::optional<Excerpt> excerpt_of(const run::Run& whole, const Control& control);

}  // namespace npe::detail::findings
