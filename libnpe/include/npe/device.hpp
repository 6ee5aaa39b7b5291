#pragma once

#include <memory>
#include <string>
#include <vector>

#include "npe/error.hpp"

namespace npe {
namespace detail::device {
struct Device;
}

/// Tiles, links, memories and chips, from a config. Immutable, and cheap to copy.
class Device {
 public:
  /// A built-in name, in any letter case, or a config file. Throws DeviceError.
  explicit Device(const std::string& name_or_file);

  /// The built-in name, or the absolute path of the file.
  const std::string& source() const { return source_; }
  const std::string& name() const;
  const std::string& arch() const;
  int chips() const;
  /// The physical x of each logical column, and the physical y of each logical row.
  std::vector<int> columns() const;
  std::vector<int> rows() const;
  int banks() const;
  /// docs/devices.md lists the constants. Throws DeviceError for an unknown one.
  double constant(const std::string& name) const;
  /// As JSON, with what it inherits filled in.
  const std::string& config() const { return *config_; }

  /// For the library's own use.
  const detail::device::Device& data() const { return *data_; }

 private:
  std::string source_;
  std::shared_ptr<const detail::device::Device> data_;
  std::shared_ptr<const std::string> config_;
};

/// The names of the built-in devices.
std::vector<std::string> devices();

}  // namespace npe
