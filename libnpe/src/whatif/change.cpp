#include "whatif/change.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "device/config.hpp"
#include "npe/error.hpp"
#include "whatif/placement.hpp"
#include "whatif/transfer_edits.hpp"

namespace npe::detail {
namespace {

constexpr int kLargestSide = 128;
constexpr int kLargestFactor = 1 << 16;

Coord core_of(const JsonNode& node) { return node.coord(kLargestSide, kLargestSide); }

Selection read_selection(const JsonNode& node) {
  Selection only;
  for (const JsonNode& item : node.items_at("cores")) only.cores.push_back(core_of(item));
  for (const JsonNode& item : node.items_at("chips"))
    only.chips.push_back(item.small_integer(0, INT32_MAX));
  for (const JsonNode& item : node.items_at("procs")) only.procs.push_back(item.text());
  for (const JsonNode& item : node.items_at("zones")) only.zones.push_back(item.text());
  for (const JsonNode& item : node.items_at("banks"))
    only.banks.push_back(item.small_integer(0, INT32_MAX));
  for (const JsonNode& item : node.items_at("types")) {
    only.kinds.push_back(
        static_cast<StepKind>(item.choice({"read", "write", "multicast", "send"})));
  }
  return only;
}

// A program's steps already hold what its calls cost on the device that it came from.
void retime_calls(Program& program, const Constants& before, const Constants& after) {
  const auto growth = [&](double Constants::* constant) {
    return whole_cycles(after.*constant - (before.*constant));
  };
  const Cycle issue =
      growth(program.profiled ? &Constants::traced_issue_cycles : &Constants::issue_cycles);
  const Cycle exit = growth(&Constants::barrier_exit_cycles);
  const Cycle entry = growth(&Constants::traced_barrier_cycles) - exit;
  const Cycle wake = program.profiled ? growth(&Constants::semaphore_wake_cycles) : exit;
  for (Processor& processor : program.processors) {
    Cycle after_wait = 0;
    for (Step& step : processor.steps) {
      if (step.compute_cycles > 0)
        step.compute_cycles = std::max<Cycle>(0, step.compute_cycles + after_wait);
      if (step.call_cycles > 0 && step.kind != StepKind::signal) {
        step.call_cycles = static_cast<std::int32_t>(
            std::max<Cycle>(1, step.call_cycles + (is_transfer(step.kind) ? issue : entry)));
      }
      const bool is_call = is_wait(step.kind) && !step.on_queue && program.waits == Waits::barriers;
      const Cycle leaving = step.kind == StepKind::wait_semaphore ? wake : exit;
      after_wait = is_call ? leaving : 0;
    }
  }
}

}  // namespace

Change read_change(const JsonNode& node) {
  node.allow_only({"cores", "chips", "procs", "zones", "types", "banks", "drop", "scale_bytes",
                   "merge", "split", "swap_noc", "noc", "reads_in_flight", "no_profiler", "moves",
                   "remap", "to_device", "constants"});
  const auto flag = [&](std::string_view key) {
    const auto value = node.find(key);
    return value && value->flag();
  };
  const auto factor = [&](std::string_view key) {
    const auto value = node.find(key);
    return value ? value->small_integer(1, kLargestFactor) : 1;
  };
  Change change;
  change.only = read_selection(node);
  change.drop = flag("drop");
  change.swap_noc = flag("swap_noc");
  change.no_profiler = flag("no_profiler");
  change.merge = factor("merge");
  change.split = factor("split");
  change.reads_in_flight = factor("reads_in_flight");
  if (const auto value = node.find("scale_bytes")) change.scale_bytes = value->number(1e-6, 1e6);
  if (const auto value = node.find("noc")) change.noc = static_cast<Noc>(value->integer(0, 1));
  if (change.noc && change.swap_noc) node.fail("either swap the NoC or name one, not both");
  if (const auto value = node.find("to_device")) change.to_device = value->text();
  if (const auto value = node.find("remap")) {
    change.remap = static_cast<Remap>(value->choice({"transpose", "flip-x", "flip-y"}));
  }
  for (const JsonNode& move : node.items_at("moves")) {
    const std::vector<JsonNode> ends = move.items();
    if (ends.size() != 2) move.fail("a move is a pair of tiles: from and to");
    change.moves.emplace_back(core_of(ends[0]), core_of(ends[1]));
  }
  if (const auto constants = node.find("constants")) {
    for (const auto& [name, value] : constants->members()) {
      const ConstantSpec& spec = constant_spec(name);
      change.constants[name] = spec.whole
                                   ? static_cast<double>(value.integer(std::llround(spec.lowest),
                                                                       std::llround(spec.highest)))
                                   : value.number(spec.lowest, spec.highest);
    }
  }
  if (!change.to_device.empty())
    load_device(change.to_device);  // So that it fails once, not per op.
  return change;
}

bool apply_change(const Change& change, System& system, Program& program) {
  program.changed = true;
  for (Processor& processor : program.processors) processor.recorded = {};
  bool matched = edit_transfers(change, system.device, program);
  if (!change.moves.empty()) matched &= move_cores(change.moves, system.device, program);
  if (change.remap)
    move_cores(remap_moves(*change.remap, system.device, program), system.device, program);

  const Constants before = system.device.constants;
  if (!change.to_device.empty()) {
    System other = make_system(load_device(change.to_device));
    port_program(system.device, other.device, program);
    system = std::move(other);
  }
  for (const auto& [name, value] : change.constants) {
    system.device.constants.*constant_spec(name).member = value;
  }
  retime_calls(program, before, system.device.constants);
  return matched;
}

}  // namespace npe::detail
