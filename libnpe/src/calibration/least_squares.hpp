#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace npe::detail::calibration {

struct Parameter {
  double value = 0;
  /// Of the finite differences: large enough to rise above the simulation's rounding and noise.
  double step = 1;
  double lowest = 0;
  double highest = 1e9;
  /// The residuals that it can change; the rest are not evaluated again for it.
  std::vector<std::size_t> affects;
};

/// Evaluates the residuals with the given indices, for the given parameter values.
using Residuals = std::function<std::vector<double>(const std::vector<double>& values,
                                                    const std::vector<std::size_t>& indices)>;

/// Levenberg-Marquardt with reweighting, which minimises the sum of weight * sqrt(r^2 + knee^2):
/// squares for small residuals, but no more than linear pull from outliers.
/// Returns the best values found in at most `rounds` rounds.
std::vector<double> fit_least_squares(const std::vector<Parameter>& parameters,
                                      const std::vector<double>& weights, double knee,
                                      const Residuals& residuals, int rounds);

}  // namespace npe::detail::calibration
