#pragma once

#include "search/ledger.hpp"

namespace npe::detail::search {

/// The choice that costs least by what is known or hoped of each option, among those for which the
/// ledger has room.
Choice cheapest_choice(Space& space, const Ledger& ledger);

}  // namespace npe::detail::search
