#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

#include "npe/op.hpp"
#include "program/kernel_costs.hpp"

namespace npe::detail::kernels {

// NOLINTBEGIN(readability-redundant-member-init): callers may then omit any field.
/// What an npe::Target holds. Safe to share between threads.
struct Target {
  npe::Device device;
  program::KernelCosts costs;
  std::optional<std::filesystem::path> costs_file;
  std::map<std::string, double> constants = {};  ///< Those of the device that changes have set.

  mutable std::mutex mutex = {};
  mutable std::unordered_map<std::string, Estimate> estimates = {};  ///< By the op's content.
};
// NOLINTEND(readability-redundant-member-init)

}  // namespace npe::detail::kernels
