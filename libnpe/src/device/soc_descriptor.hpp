#pragma once

#include <filesystem>
#include <string>

#include "support/json_node.hpp"

// tt-metal's soc_descriptor.yaml, which gives a chip's tiles but none of its timing.

namespace npe::detail::device {

struct SocDescriptor {
  std::string arch;
  Coord grid;
};

/// Both throw InputError.
SocDescriptor read_soc_descriptor(const std::filesystem::path& file);
/// A device config with those tiles. Its `assumptions` say where the rest is from.
Json config_of_soc_descriptor(const std::filesystem::path& file);

}  // namespace npe::detail::device
