#pragma once

#include "npe/pipeline.hpp"

namespace npe::detail::search {

/// Simulates changes to a ttnn op's tensors, and adds those that are sure to gain.
void add_op_advice(const npe::Run& run, const Control& control, Findings& findings);

}  // namespace npe::detail::search
