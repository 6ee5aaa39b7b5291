#pragma once

#include <string>
#include <vector>

#include "npe/change.hpp"
#include "program/program.hpp"

namespace npe::detail::findings {

struct Candidate {
  std::string family;  ///< Only the best of a family is worth a line.
  std::string text;
  std::string flags;
  Change change;
};

/// The changes that suit a program. Of two that may come to the same, the narrower is first.
std::vector<Candidate> candidates_for(const program::Program& program);

}  // namespace npe::detail::findings
