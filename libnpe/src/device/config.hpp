#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "device/device.hpp"

namespace npe::detail::device {

constexpr int kMaxGridSide = 128;

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

/// The device files of configs/, compiled into the library so that they travel with it.
std::span<const EmbeddedFile> embedded_devices();

/// Likewise the fabric firmwares' costs.
std::span<const EmbeddedFile> embedded_firmwares();

bool is_builtin_device(std::string_view name);

/// Loads a built-in device, named in any letter case, a config file or a SoC descriptor.
/// Throws DeviceError. `config_text` gets the config as JSON, with what it inherits filled in.
Device load_device(const std::string& name_or_file, std::string* config_text = nullptr);

}  // namespace npe::detail::device
