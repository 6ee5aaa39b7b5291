#pragma once

#include <cstdint>
#include <vector>

#include "whatif/change.hpp"

// A barrier counts the transfers that it skips, which any edit would upset. So while steps are
// edited, each transfer instead names the barriers that wait for it, and the counts are worked out
// again at the end. An edit may then move, join or cut transfers, and no dependency is lost.
namespace npe::detail::whatif {

struct EditedStep : program::Step {
  bool selected = false;
  /// A barrier's own number; for a transfer, that of the first barrier to await its completion.
  std::uint32_t barrier = program::kNone;
  std::uint32_t flush = program::kNone;  ///< Likewise for a write's departure.
  bool awaited_anything = false;         ///< A barrier that did goes once it no longer does.

  /// The computing before it still happens.
  void remove_effect() { *this = {{compute_cycles, program::OnlyCompute{}}}; }
};

using EditedSteps = std::vector<EditedStep>;

/// Empty if the change selects no step of the processor.
EditedSteps select_steps(const Change& change, const program::Program& program,
                         const program::Processor& processor);

/// These two need unrolled steps.
void name_barriers(EditedSteps& steps);
std::vector<program::Step> count_barriers(const EditedSteps& steps);

}  // namespace npe::detail::whatif
