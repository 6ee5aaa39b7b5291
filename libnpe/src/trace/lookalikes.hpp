#pragma once

#include <span>
#include <vector>

#include "npe/types.hpp"
#include "trace/folder.hpp"

namespace npe::detail::trace {

/// Groups of two or more ops, by index, that may be calls of one op: they have one name, about one
/// size, and the same first and last transfers. Only reading them tells. Null ops are in no group.
/// The ops of any groups, taken alone and in their order, form those groups again.
std::vector<std::vector<std::size_t>> find_lookalikes(std::span<const OpFiles* const> ops,
                                                      const Control& control);

}  // namespace npe::detail::trace
