#pragma once

#include <string>
#include <vector>

#include "findings/charges.hpp"

namespace npe::detail {

/// What the report page draws of one op, as JSON. Its size does not grow with the op's length.
/// The format is private to the page.
std::string op_detail_json(const Run& run, const LoadGrid& load,
                           const std::vector<Charge>& charges);

}  // namespace npe::detail
