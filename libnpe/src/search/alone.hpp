#pragma once

#include "npe/pipeline.hpp"
#include "search/space.hpp"

// The search on one op, whose tensors may lie wherever it likes. Advice, `tune` and the plan of a
// single op are all views of its ranking.
namespace npe::detail::search {

struct Ranked {
  Change change;  ///< Empty for the op as it is.
  npe::Op op;
  Estimate estimate;
  bool keeps_layouts = true;
  npe::Program program;
};

/// All that the search simulated, the fastest first. A change that gains too little to be worth its
/// edit is left out. Throws InputError unless the program is a ttnn op's.
std::vector<Ranked> search_alone(const npe::Program& program, SearchSettings settings, Model model,
                                 const Control& control);

/// The best change, and the best that leaves the tensors where they are.
void add_op_advice(const npe::Run& run, const Control& control, Findings& findings);

}  // namespace npe::detail::search
