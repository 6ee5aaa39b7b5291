#include "calibration/least_squares.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <numeric>

namespace npe::detail::calibration {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kLeastGain = 1e-3;
constexpr double kLongestMoveInSteps = 25;

VectorXd to_vector(const std::vector<double>& values) {
  return Eigen::Map<const VectorXd>(values.data(), std::ssize(values));
}

// Per step of each parameter, which also makes their scales comparable. The side alternates from
// round to round, so that kinks do not bias the result.
MatrixXd jacobian(const std::vector<Parameter>& parameters, const std::vector<double>& values,
                  const VectorXd& base, const Residuals& residuals, bool upwards) {
  MatrixXd slopes = MatrixXd::Zero(base.size(), std::ssize(parameters));
  for (Eigen::Index column = 0; column < slopes.cols(); ++column) {
    const Parameter& parameter = parameters[column];
    const bool can_rise = values[column] + parameter.step <= parameter.highest;
    const bool can_fall = values[column] - parameter.step >= parameter.lowest;
    const double side = (upwards && can_rise) || !can_fall ? 1 : -1;
    std::vector<double> moved = values;
    moved[column] += side * parameter.step;
    const std::vector<double> changed = residuals(moved, parameter.affects);
    for (std::size_t i = 0; i < changed.size(); ++i) {
      const auto row = static_cast<Eigen::Index>(parameter.affects[i]);
      slopes(row, column) = side * (changed[i] - base[row]);
    }
  }
  return slopes;
}

}  // namespace

std::vector<double> fit_least_squares(const std::vector<Parameter>& parameters,
                                      const std::vector<double>& weights, double knee,
                                      const Residuals& residuals, int rounds) {
  std::vector<std::size_t> all(weights.size());
  std::iota(all.begin(), all.end(), 0);
  const VectorXd weight = to_vector(weights);
  const auto softened = [&](const VectorXd& errors) -> VectorXd {
    return (errors.array().square() + (knee * knee)).sqrt();
  };
  std::vector<double> values(parameters.size());
  std::ranges::transform(parameters, values.begin(), &Parameter::value);
  VectorXd errors = to_vector(residuals(values, all));

  int idle_rounds = 0;
  for (int round = 0; round < rounds && idle_rounds < 2; ++round) {
    const MatrixXd slopes = jacobian(parameters, values, errors, residuals, round % 2 == 0);
    const double loss = weight.dot(softened(errors));
    for (const double damping : {0.003, 0.1, 3.0}) {
      // Reweighting on the linear model is free, unlike another round of simulations.
      VectorXd move = VectorXd::Zero(slopes.cols());
      for (int pass = 0; pass < 10; ++pass) {
        const VectorXd trust = weight.cwiseQuotient(softened(errors + (slopes * move)));
        const MatrixXd weighted = trust.asDiagonal() * slopes;
        MatrixXd normal = slopes.transpose() * weighted;
        normal.diagonal() = (normal.diagonal() * (1 + damping)).array() + damping;
        move = -normal.ldlt().solve(weighted.transpose() * errors);
      }
      std::vector<double> trial = values;
      for (Eigen::Index i = 0; i < move.size(); ++i) {
        const Parameter& parameter = parameters[i];
        const double steps = std::clamp(move[i], -kLongestMoveInSteps, kLongestMoveInSteps);
        trial[i] =
            std::clamp(values[i] + (steps * parameter.step), parameter.lowest, parameter.highest);
      }
      const VectorXd trial_errors = to_vector(residuals(trial, all));
      if (weight.dot(softened(trial_errors)) >= loss) continue;
      values = trial;
      errors = trial_errors;
      break;
    }
    idle_rounds = weight.dot(softened(errors)) > loss * (1 - kLeastGain) ? idle_rounds + 1 : 0;
  }
  return values;
}

}  // namespace npe::detail::calibration
