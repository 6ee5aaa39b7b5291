#pragma once

#include <string>
#include <string_view>

#include "npe/result.hpp"

namespace npe::detail::writers {

/// The lists of a result, which are nine tenths of its size, as a few bytes that only this process
/// can read. Empties them in `op`.
std::string pack_lists(OpResult& op);
void unpack_lists(std::string_view packed, OpResult& op);

}  // namespace npe::detail::writers
