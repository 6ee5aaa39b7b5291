#pragma once

#include "search/ledger.hpp"

namespace npe::detail::search {

using EntryOfSite = std::vector<std::optional<std::int64_t>>;

/// Adds the edits that a simulated choice needs, in the order of the run.
EntryOfSite add_entries(Space& space, const Choice& choice, const Frees& frees,
                        std::vector<PlanEntry>& entries);
std::vector<Handover> handovers_of(Space& space, const Choice& choice, const EntryOfSite& entries);
std::vector<L1Use> l1_uses_of(Space& space, const Ledger& ledger, const Choice& choice,
                              const Frees& frees, const EntryOfSite& entries);

/// An entry that leaves the site as it is.
PlanEntry unchanged_entry(const Steps& run, const Site& site);
/// Gives it another op, of which one call takes that long.
void edit_entry(const Site& site, const npe::Op& after, double one_ns, PlanEntry& entry);

}  // namespace npe::detail::search
