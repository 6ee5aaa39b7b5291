#include "whatif/change.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "npe/error.hpp"
#include "ops/change.hpp"
#include "whatif/banks.hpp"
#include "whatif/placement.hpp"
#include "whatif/transfer_edits.hpp"

namespace npe::detail::whatif {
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
  ops::check_call_change(change);
  if (change.noc && change.swap_noc) throw InputError("either swap the NoC or name one, not both");
  for (const int chip : change.chips) check_range("chips", std::optional(chip), 0, INT32_MAX);
  for (const int bank : change.banks) check_range("banks", std::optional(bank), 0, INT32_MAX);
  for (const auto& [name, value] : change.constants) {
    if (device::find_retired(name) != nullptr) continue;
    const device::ConstantSpec& spec = device::constant_spec(name);
    check_range(name, std::optional(value), spec.lowest, spec.highest, spec.whole);
  }
}

void warn_of_empty_selection(Warnings& warnings) {
  if (warnings.has("nothing-selected")) return;
  warnings.add("nothing-selected", [] {
    return "the change selects none of this op's transfers, or moves none of its cores, so it has "
           "no effect; check --core, --proc, --zone, --type and --bank";
  });
}

Warnings apply_change(const Change& change, program::Program& program,
                      const TilesAtWork& tiles_at_work) {
  check(change);
  Warnings warnings;
  edit_transfers(change, program, warnings);
  const bool places = !change.moves.empty() || change.remap;
  if (tiles_at_work && (places || change.to_device)) learn_harvesting(tiles_at_work(), program);
  if (!change.moves.empty() && !move_cores(change.moves, program))
    warn_of_empty_selection(warnings);
  if (change.remap) {
    const Moves moves = change.remap == Remap::beside_banks ? moves_beside_banks(program)
                                                            : remap_moves(*change.remap, program);
    if (moves.empty()) warn_of_empty_selection(warnings);
    move_cores(moves, program);
  }
  if (tiles_at_work && places) warn_of_unknown_tiles(tiles_at_work(), program, warnings);

  const device::Constants before = program.device().constants;
  if (change.to_device) port_program(change.to_device->data(), tiles_at_work, program);
  device::Constants& after = program.system.device.constants;
  for (const auto& [name, value] : change.constants) {
    if (device::find_retired(name) == nullptr) program.set_constants[name] = value;
    device::warn_of_constant(name, warnings);
  }
  after.set(program.set_constants);
  if (!change.to_device && change.constants.empty()) return warnings;
  device::check_deadlock_freedom(program.device());
  for (program::Processor& processor : program.processors) {
    for (program::Step& step : processor.steps)
      change_call_costs({before, step.profiled}, {after, step.profiled}, step);
  }
  return warnings;
}

}  // namespace npe::detail::whatif
