#include "whatif/change.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "npe/error.hpp"
#include "whatif/placement.hpp"
#include "whatif/transfer_edits.hpp"

namespace npe::detail {
namespace {

template <class Number>
void check_range(std::string_view name, std::optional<Number> value, double lowest, double highest,
                 bool whole = std::is_integral_v<Number>) {
  if (!value) return;
  const auto number = static_cast<double>(*value);
  if (!std::isfinite(number)) throw InputError(fmt::format("{}: not a finite number", name));
  if (number >= lowest && number <= highest && (!whole || number == std::floor(number))) return;
  throw InputError(fmt::format("{}: expected a {}number from {} to {}, not {}", name,
                               whole ? "whole " : "", lowest, highest, number));
}

}  // namespace

void check(const Change& change) {
  constexpr double kLargestFactor = 1 << 16;
  check_range("scale_bytes", change.scale_bytes, 1e-6, 1e6);
  check_range("merge", change.merge, 1, kLargestFactor);
  check_range("split", change.split, 1, kLargestFactor);
  check_range("reads_in_flight", change.reads_in_flight, 1, kLargestFactor);
  if (change.noc && change.swap_noc) throw InputError("either swap the NoC or name one, not both");
  for (const int chip : change.chips) check_range("chips", std::optional(chip), 0, INT32_MAX);
  for (const int bank : change.banks) check_range("banks", std::optional(bank), 0, INT32_MAX);
  for (const auto& [name, value] : change.constants) {
    const ConstantSpec& spec = constant_spec(name);
    check_range(name, std::optional(value), spec.lowest, spec.highest, spec.whole);
  }
}

bool apply_change(const Change& change, Program& program) {
  check(change);
  program.changed = true;
  for (Processor& processor : program.processors) processor.recorded = {};
  bool matched = edit_transfers(change, program);
  if (!change.moves.empty()) matched &= move_cores(change.moves, program);
  if (change.remap) move_cores(remap_moves(*change.remap, program), program);

  const Constants before = program.device().constants;
  if (change.to_device) port_program(change.to_device->data(), program);
  Constants& after = program.system.device.constants;
  for (const auto& [name, value] : change.constants) after.*constant_spec(name).member = value;
  if (!change.to_device && change.constants.empty()) return matched;
  for (Processor& processor : program.processors) {
    for (Step& step : processor.steps)
      change_call_costs({before, step.profiled}, {after, step.profiled}, step);
  }
  return matched;
}

}  // namespace npe::detail
