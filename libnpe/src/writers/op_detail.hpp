#pragma once

#include <string>

#include "run/run.hpp"

namespace npe::detail::writers {

/// What the report page draws of one op, as JSON. Its size does not grow with the op's length.
/// The format is private to the page.
std::string op_detail_json(const run::Run& run);

}  // namespace npe::detail::writers
