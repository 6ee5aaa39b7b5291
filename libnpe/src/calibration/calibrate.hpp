#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "patterns/pattern.hpp"

namespace npe::detail {

struct MeasuredRow {
  PatternSpec spec;
  double cycles = 0;
};

struct CalibrationJob {
  Device device;
  KernelCosts costs;
  std::vector<MeasuredRow> rows;
  std::vector<std::filesystem::path> traces;  ///< One op each.
  bool fit_device = true;                     ///< If not, only the kernel costs.
  int rounds = 6;
  int jobs = 0;
  /// Called on the calling thread with the simulations done so far. It may throw to stop.
  std::function<void(double)> on_progress;
};

/// Only the constants that the measurements depend on.
struct Calibration {
  std::map<std::string, double> device;
  std::map<std::string, double> costs;
};

/// Fits constants so that predicted times match measured ones, by their logarithms.
Calibration calibrate(const CalibrationJob& job);

}  // namespace npe::detail
