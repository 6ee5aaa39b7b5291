#pragma once

#include "graph/script.hpp"
#include "search/steps.hpp"

namespace npe::detail::search {

/// `linear` for `ttnn.linear`.
std::string_view short_name(const CallSite& site);

/// A script's call as one op, from the device ops that it launched. None if no model covers all of
/// them, or if the function takes no memory config.
std::optional<npe::Op> whole_call(const graph::ScriptSite& site,
                                  const std::vector<DeviceCall>& launches);

/// A unary op as an activation of another op, if it is one that has no parameter.
std::optional<std::string> as_activation(const npe::Op& op);

}  // namespace npe::detail::search
