#pragma once

#include <optional>

#include "device/fabric.hpp"
#include "trace/json_values.hpp"

namespace npe::detail::trace {

/// Reads a record's `fabric_send` and `dst`. A merged file's `path` is ignored: the route follows
/// from the same fields that the merge worked from.
device::FabricSend read_fabric_send(Value routing, std::optional<Value> destinations);

}  // namespace npe::detail::trace
