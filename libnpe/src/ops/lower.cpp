#include "ops/lower.hpp"

#include <fmt/format.h>

namespace npe::detail::ops {
namespace {

void check_l1_budget(const DeviceOp& op, std::int64_t buffer_bytes) {
  const auto budget = static_cast<std::int64_t>(op.device.constants.l1_op_bytes);
  const std::int64_t bytes = buffer_bytes + op.l1_tensor_bytes();
  if (bytes <= budget || op.has_run) return;
  throw InputError(fmt::format(
      "the op needs {} bytes of a core's L1 ({} for circular buffers and {} for tensors), and {} "
      "has {}",
      bytes, buffer_bytes, op.l1_tensor_bytes(), op.device.name, budget));
}

}  // namespace

LoweredOp lower(const DeviceOp& op, const program::KernelCosts& costs, double work) {
  LoweredOp lowered;
  std::string unmeasured;
  const auto write = [&](program::LoopNest& loops) {
    KernelSet kernels(op, costs, loops);
    op.attributes->lower(kernels);
    check_l1_budget(op, kernels.buffer_bytes);
    lowered.l1_bytes = kernels.buffer_bytes + op.l1_tensor_bytes();
    lowered.costs_used.merge(kernels.cost.used());
    unmeasured = kernels.unmeasured_part;
    return std::move(kernels.assembler).finish();
  };
  const bool extrapolates = op.call.settings.extrapolate.value_or(true);
  lowered.samples = program::sample(write, extrapolates ? work : HUGE_VAL, lowered.warnings);

  if (!std::ranges::all_of(op.functions, &kernels::ElementFunction::is_measured))
    unmeasured = "this function, so it has the cost of a like one";
  if (!unmeasured.empty()) {
    lowered.warnings.add("model-unchecked", [&] {
      return fmt::format("the model has had no measurement of {}; take its time as an estimate",
                         unmeasured);
    });
  }
  if (!op.has_run && !op.beyond_device.empty()) {
    lowered.warnings.add("larger-device", [&] {
      return fmt::format(
          "the op needs {}, which {} lacks; the time is that of a device which has them",
          op.beyond_device, op.device.name);
    });
  }
  lowered.warnings.merge(op.warnings);
  return lowered;
}

void check_model(const DeviceOp& op) {
  program::LoopNest once{{1, 1, 1, 1}};
  KernelSet kernels(op, op.target.data().costs, once);
  op.attributes->lower(kernels);
}

}  // namespace npe::detail::ops
