#pragma once

#include <stdexcept>

namespace npe {

/// The base of everything that the library throws.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A trace, workload, program or option is missing, malformed or past a limit.
struct InputError : Error {
  using Error::Error;
};

/// A device is unknown, or its description is wrong.
struct DeviceError : Error {
  using Error::Error;
};

/// A program can never finish, or runs past the cycle limit.
struct SimulationError : Error {
  using Error::Error;
};

/// A file could not be written. No partial file is left.
struct OutputError : Error {
  using Error::Error;
};

}  // namespace npe
