#pragma once

#include <filesystem>
#include <memory>

#include "trace/device_log.hpp"

namespace npe::detail::trace {

/// Reads a device log when the first op needs it. Ops that run side by side all need it at once, so
/// each thread that asks reads blocks of the file until none is left.
class DeviceLogReader {
 public:
  explicit DeviceLogReader(std::filesystem::path file);
  DeviceLogReader(const DeviceLogReader&) = delete;
  DeviceLogReader& operator=(const DeviceLogReader&) = delete;
  ~DeviceLogReader();

  /// A missing file is an empty log. A damaged one is too, with a warning for each op.
  const DeviceLog& read(const Control& control) const;

 private:
  class Reading;
  std::unique_ptr<Reading> reading_;
};

}  // namespace npe::detail::trace
