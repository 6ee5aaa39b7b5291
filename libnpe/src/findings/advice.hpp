#pragma once

#include "run/loaded_op.hpp"

namespace npe::detail::findings {

/// Simulates the changes that suit the op, and adds the best to `findings`, which have the path.
void add_advice(const run::LoadedOp& op, Model model, const Control& control, Findings& findings);

}  // namespace npe::detail::findings
