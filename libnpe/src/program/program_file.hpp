#pragma once

#include <optional>
#include <string>

#include "device/system.hpp"
#include "program/program.hpp"
#include "support/json_node.hpp"

namespace npe::detail::program {

/// The device that an `npe-program` document names, if any.
std::optional<std::string> program_device(const JsonNode& root);

/// Builds an `npe-program` document; docs/programs.md describes the format. With `profiled`, calls
/// cost what they do under the profiler, whatever the document says.
Program read_program(const JsonNode& root, const device::System& system, bool profiled = false);

}  // namespace npe::detail::program
