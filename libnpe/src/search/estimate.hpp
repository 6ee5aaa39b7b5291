#pragma once

#include <string>

#include "npe/op.hpp"
#include "npe/pipeline.hpp"

namespace npe::detail::search {

/// Equal only for ops that give the same programs and results, in any process.
std::string identity_of(const npe::Op& op);

/// Of a ttnn op's program. With `may_be_rough`, a long one is timed from its first samples.
Estimate estimate_of(const npe::Program& program, bool may_be_rough, Model model,
                     const Control& control);

/// Spares a later estimate() the simulation that gave this run of an unchanged op.
void remember_estimate(const npe::Run& run);

}  // namespace npe::detail::search
