#pragma once

#include <string>
#include <vector>

#include "npe/op.hpp"

namespace npe::detail::search {

/// Such as "in L1, sharded by height on 64 cores".
std::string words_for(const MemoryConfig& memory);
/// What differs between two ways to make one call, each as an instruction.
std::vector<std::string> words_for(const npe::Op& before, const npe::Op& after);
/// The flags of `npe whatif` for a change that the search has made.
std::string flags_of(const Change& change);

}  // namespace npe::detail::search
