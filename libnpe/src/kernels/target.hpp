#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

#include "device/device.hpp"
#include "kernels/launch.hpp"
#include "npe/op.hpp"
#include "program/kernel_costs.hpp"

namespace npe::detail::kernels {

// NOLINTBEGIN(readability-redundant-member-init): callers may then omit any field.
/// What an npe::Target holds. Safe to share between threads.
struct Target {
  npe::Device device;
  program::KernelCosts costs;
  std::optional<std::filesystem::path> costs_file;
  int release = kNewestRelease;
  std::map<std::string, double> constants = {};  ///< Those of the device that changes have set.

  mutable std::mutex mutex = {};
  mutable std::string digest = {};  ///< Of all the above, once it has been asked for.
  mutable std::unordered_map<std::string, Estimate> estimates = {};  ///< By the op's content.
};
// NOLINTEND(readability-redundant-member-init)

/// From the end of one op of a Metal trace to the first start of the next, where the costs tell.
/// The first core is ready last, so an op that has no other waits for it.
inline std::optional<double> traced_gap_ns(const Target& target,
                                           std::optional<std::int64_t> cores) {
  const std::map<std::string, double>& cycles = target.costs.cycles;
  if (!cycles.contains("op.dispatch.gap") || !cycles.contains("op.dispatch.spread"))
    return std::nullopt;
  return (cycles.at("op.dispatch.gap") + (cores == 1 ? cycles.at("op.dispatch.spread") : 0)) /
         target.device.data().constants.clock_ghz;
}

}  // namespace npe::detail::kernels
