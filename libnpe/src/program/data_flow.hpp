#pragma once

#include <vector>

#include "npe/pipeline.hpp"
#include "program/program.hpp"

namespace npe::detail::program {

/// A read's data belongs to its processor once a barrier has waited for it. A push hands all that
/// the processor has to whoever waits for that slot, and a write carries the latest that it has.
/// Lists one pair for each write and each processor whose reads reach it.
std::vector<CarriedRead> find_carried_reads(const Program& program);

}  // namespace npe::detail::program
