#pragma once

#include "graph/script.hpp"
#include "support/json_node.hpp"

namespace npe::detail::importers {

/// The `sites` and `steps` of a graph, which may have none. Throws InputError, with the place.
graph::Script read_script(const JsonNode& root);

}  // namespace npe::detail::importers
