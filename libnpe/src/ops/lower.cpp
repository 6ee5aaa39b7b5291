#include "ops/lower.hpp"

#include <fmt/format.h>

#include "ops/may_free_input.hpp"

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

bool is_kept(const DeviceOp& op, const kernels::Input& input) {
  const auto* call = dynamic_cast<const MayFreeInput*>(op.attributes.get());
  return call == nullptr || (&input == op.inputs.data() && !call->frees_input());
}

// The parts of one call list the same processors, so that their figures can be summed.
void list_processors(KernelSet& kernels, Core grid) {
  for (int chip = 0; chip < kernels.op.chips.columns; ++chip) {
    for (std::int64_t i = 0; i < area(grid); ++i) {
      for (const char* proc : {"NCRISC", "BRISC", "TRISC_1"})
        kernels.assembler.kernel(core_in(grid, i), proc, chip);
    }
  }
}

LoweredOp with_equal_processors(LoweredOp lowered, const DeviceOp& op) {
  const auto tile = &program::Processor::tile;
  for (const program::Sample& sample : lowered.samples) {
    if (!std::ranges::equal(sample.program.processors, lowered.samples[0].program.processors, {},
                            tile, tile))
      throw InputError(fmt::format("{} has no model for parts on different chips", op.function));
  }
  return lowered;
}

LoweredOp lower_device_op(const DeviceOp& op, const program::KernelCosts& costs,
                          program::Budget budget, Core listed_grid = {}) {
  LoweredOp lowered;
  std::string unmeasured;
  const auto write = [&](program::LoopNest& loops) {
    KernelSet kernels(op, costs, loops);
    list_processors(kernels, listed_grid);
    op.attributes->lower(kernels);
    check_l1_budget(op, kernels.buffer_bytes);
    lowered.l1_bytes = kernels.buffer_bytes + op.l1_tensor_bytes();
    unmeasured = kernels.unmeasured_part;
    program::Program program = kernels.finish();
    lowered.costs_used.merge(kernels.cost.used());
    return program;
  };
  const bool extrapolates = op.call.settings.extrapolate.value_or(true);
  lowered.samples =
      program::sample(write, extrapolates ? budget : program::Budget{HUGE_VAL}, lowered.warnings);

  if (!unmeasured.empty()) {
    lowered.warnings.add("model-unchecked", [&] {
      return fmt::format(
          "the model has not been compared with silicon for {}, so its error may be larger than "
          "usual",
          unmeasured);
    });
  }
  if (!op.has_run && !op.beyond_device.empty()) {
    lowered.warnings.add("larger-device", [&] {
      return fmt::format("the op needs {}, which {} lacks; the time is for a device that has them",
                         op.beyond_device, op.device.name);
    });
  }
  lowered.warnings.merge(op.warnings);
  return lowered;
}

}  // namespace

std::vector<npe::Op> parts_of(const DeviceOp& op) {
  std::vector<npe::Op> parts;
  for (Op& call : op.has_run ? std::vector<Op>() : op.attributes->parts(op)) {
    const npe::Op part(std::make_shared<const DeviceOp>(std::move(call), op.target, op.origin));
    const std::vector<npe::Op> inner = parts_of(part.data());
    if (inner.empty()) parts.push_back(part);
    parts.insert(parts.end(), inner.begin(), inner.end());
  }
  return parts;
}

// Device ops run one after another, so a call's figures are the sums of its parts'.
LoweredOp lower(const DeviceOp& op, const program::KernelCosts& costs, program::Budget budget) {
  op.check_rules();
  const std::vector<npe::Op> parts = parts_of(op);
  if (parts.size() <= 1)
    return with_equal_processors(
        lower_device_op(parts.empty() ? op : parts[0].data(), costs, budget), op);
  LoweredOp whole;
  whole.warnings.add("several-ops", [&] {
    return fmt::format(
        "ttnn runs this call as {} device ops. The figures are their sums, and timelines show only "
        "the first",
        parts.size());
  });
  for (const npe::Op& call : parts) {
    const DeviceOp& device_op = call.data();
    LoweredOp part = lower_device_op(device_op, costs, budget, op.widest_grid());
    // The call's inputs stay in L1 until its last part has ended.
    if (&call != parts.data()) {
      for (const kernels::Input& input : op.inputs) {
        if (is_kept(op, input) &&
            std::ranges::count(device_op.inputs, static_cast<const TensorSpec&>(input)) == 0)
          part.l1_bytes += input.l1_bytes(area(op.grid));
      }
      check_l1_budget(device_op, part.l1_bytes - device_op.l1_tensor_bytes());
    }
    std::ranges::move(part.samples, std::back_inserter(whole.samples));
    whole.l1_bytes = std::max(whole.l1_bytes, part.l1_bytes);
    whole.costs_used.merge(part.costs_used);
    whole.warnings.merge(part.warnings);
  }
  return with_equal_processors(std::move(whole), op);
}

void check_model(const DeviceOp& op) {
  program::LoopNest once{{1, 1, 1, 1}};
  KernelSet kernels(op, op.target.data().costs, once);
  op.attributes->lower(kernels);
}

}  // namespace npe::detail::ops
