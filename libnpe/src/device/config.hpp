#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "device/device.hpp"

namespace npe::detail {

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

/// The device files of configs/, compiled into the library so that they travel with it.
std::span<const EmbeddedFile> embedded_devices();

bool is_builtin_device(std::string_view name);

/// A device's config as JSON text, with what it inherits filled in. Throws DeviceError.
std::string device_config_text(const std::string& name_or_file);

/// Loads a built-in device, named in any letter case, or a config file. Throws DeviceError.
Device load_device(const std::string& name_or_file);

}  // namespace npe::detail
