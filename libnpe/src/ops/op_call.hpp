#pragma once

#include <memory>
#include <optional>
#include <string>

#include "npe/change.hpp"
#include "ops/op_file.hpp"
#include "program/kernel_costs.hpp"

namespace npe::detail::ops {

/// What an npe::Op holds. Changes edit the document, so what it leaves to ttnn is chosen again.
struct OpCall {
  /// Throws InputError. Without `given`, the device is the document's own, else an N150.
  OpCall(Json json, std::string place, const std::optional<npe::Device>& given,
         const std::optional<std::filesystem::path>& costs_file = std::nullopt,
         const std::filesystem::path& folder = {});

  Json document;
  std::string origin;
  Op op;
  program::KernelCosts costs;
  bool has_run = false;  ///< On a chip, so it fits in L1 whatever the model counts.
};

bool changes_call(const Change& change);
/// Throws InputError for a value that no op could take.
void check_call_change(const Change& change);
/// Takes the change's device and constants too.
OpCall changed_call(OpCall call, const Change& change);
/// The change that gives a matmul exactly this config.
Change change_to(const MatmulConfig& config);

}  // namespace npe::detail::ops
