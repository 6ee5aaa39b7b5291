#pragma once

#include "program/sampling.hpp"

namespace npe::detail::program {

/// Samples cannot tell which of their rounds meet, so ops that overlap stay whole for much longer.
constexpr Budget kBudgetBesideOthers{20 * kWholeOpWork, kWholeOpWork};

/// A program and its neighbours as one. Its own chips, processors and all else keep their indices.
struct Joined {
  Program program;
  Cycle own_start = 0;  ///< By which its own processors start later, after the first neighbour.
};

Joined join_neighbours(const Program& own);

/// Moves the neighbours' kernels off the cores that `own` or an earlier one uses, as far as the
/// chip has others. It is for ops whose cores are not known.
std::vector<Neighbour> on_free_cores(std::vector<Neighbour> neighbours, const Program& own);

}  // namespace npe::detail::program
