#pragma once

#include "search/ledger.hpp"

namespace npe::detail::search {

/// The edits that a simulated choice needs, in the order of the run.
std::vector<PlanEntry> entries_of(Space& space, const Choice& choice, const Frees& frees);

/// An entry that leaves the site as it is.
PlanEntry unchanged_entry(const Steps& run, const Site& site);
/// Gives it another op, of which one call takes that long.
void edit_entry(const Site& site, const npe::Op& after, double one_ns, PlanEntry& entry);

}  // namespace npe::detail::search
