#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "patterns/pattern.hpp"

namespace npe::detail::calibration {

struct MeasuredRow {
  patterns::PatternSpec spec;
  double cycles = 0;
};

struct CalibrationJob {
  device::Device device;
  program::KernelCosts costs;
  std::vector<MeasuredRow> rows;
  std::vector<std::filesystem::path> traces;  ///< One op each.
  int rounds = 6;
  Control control;  ///< Its progress is the number of simulations done so far.
};

/// Only the constants that the measurements depend on.
struct Calibration {
  std::map<std::string, double> device;
  std::map<std::string, double> costs;
};

/// Fits constants so that predicted times match measured ones, by their logarithms.
Calibration calibrate(const CalibrationJob& job);

}  // namespace npe::detail::calibration
