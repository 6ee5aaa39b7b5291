#pragma once

#include "search/ledger.hpp"

namespace npe::detail::search {

/// The one search. It takes the cheapest choice by hopeful guesses, simulates what that choice
/// holds, and chooses again, until a choice is simulated throughout and fits in L1. Long ops
/// compete by rough times, and only a winner is timed exactly.
Choice search(Space& space, Ledger& ledger, const Control& control);

/// The conversions that a choice makes, ready to be simulated.
std::vector<Timing*> conversions_of(Space& space, const Choice& choice);

/// Of all the steps, with their conversions and the gaps that they add. The choice is simulated.
double time_ns_of(Space& space, const Choice& choice);

}  // namespace npe::detail::search
