#include "ops/change.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ops/matmul/config.hpp"
#include "support/fields.hpp"
#include "support/text.hpp"

namespace npe::detail::ops {
namespace {

// In Change::memories, it leaves an output's memory to ttnn.
constexpr std::string_view kOpenMemory = "auto";

bool is_among(const Change& change, std::string_view name, std::size_t number) {
  return std::ranges::any_of(change.tensors, [&](const std::string& given) {
    return given == name || (number != SIZE_MAX && given == std::to_string(number));
  });
}

void check_tensor_names(const Change& change, const DeviceOp& op) {
  bool is_any = change.tensors.empty() || is_among(change, "out", SIZE_MAX);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    is_any |= is_among(change, op.inputs[i].name, i);
    names.push_back(fmt::format("{} ({})", i, op.inputs[i].name));
  }
  if (is_any) return;
  throw InputError(fmt::format("{} has no such tensor; its inputs are {}, and its output is 'out'",
                               op.function, fmt::join(names, ", ")));
}

// What the change asks of one tensor. `leads` for the first input and the outputs.
OutputChoice asked_of(const Change& change, const DeviceOp& op, const TensorSpec& spec,
                      bool is_named, bool leads) {
  const Signature& signature = op.attributes->signature();
  OutputChoice asked;
  if (spec.is_in_shards_of_l1() && change.core_grid)
    asked.memory = {true, spec.memory.sharding, {}, 0, 0, spec.memory.by_columns};
  if (!is_named && !change.tensors.empty()) return asked;
  if (change.dtype && (is_named || (spec.is_tiled && !signature.keeps_types)))
    asked.dtype = value_named<DataType>(*change.dtype);
  const bool follows = leads || (!signature.has_weights && spec.shape == op.inputs[0].shape);
  if (change.memory && (is_named || follows || !is_sharding(change)))
    asked.memory = memory_named(*change.memory);
  return asked;
}

void check_known(const std::string& tensor) {
  std::vector<std::string_view> names{"out"};
  for (const auto& op : all_ops())
    std::ranges::transform(op->signature().inputs, std::back_inserter(names), &Parameter::name);
  const bool is_number =
      !tensor.empty() && tensor.find_first_not_of("0123456789") == std::string::npos;
  if (!is_number && std::ranges::count(names, tensor) == 0)
    throw InputError(fmt::format("'{}' is neither an input's number or name, nor 'out'", tensor));
}

void check_config(const Change& change) {
  constexpr double kLargestValue = 1 << 20;
  std::vector<std::string_view> kinds = names_of(MatmulKind{});
  kinds.insert(kinds.end(), {"auto", "height", "width", "block"});
  at_place("config_kind", [&] { position_among(change.config_kind.value_or("auto"), kinds); });
  std::vector<std::string_view> keys;
  for (const auto& op : all_ops()) {
    std::ranges::copy_if(op->signature().config_keys, std::back_inserter(keys),
                         [&](std::string_view key) { return std::ranges::count(keys, key) == 0; });
  }
  for (const auto& entry : change.config) {
    at_place("config", [&] {
      const std::string_view key = keys[position_among(entry.first, keys)];
      const double value = entry.second;
      const bool is_valid = value >= 0 && value == std::floor(value) &&
                            value <= (key.starts_with("grid") ? kWidestGrid : kLargestValue);
      if (!is_valid) throw InputError(fmt::format("{} cannot be {}", key, value));
    });
  }
}

void take_memories(const Change& change, const DeviceOp& before, Op& call) {
  for (const auto& [name, text] : change.memories) {
    const Change one{.tensors = {name}};
    check_tensor_names(one, before);
    const auto memory = text == kOpenMemory ? std::nullopt : std::optional(memory_named(text));
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      if (memory && is_among(one, call.inputs[i].name, i)) call.inputs[i].memory = *memory;
    }
    for (OutputChoice& output : call.outputs) {
      if (name == "out" && !output.input) output.memory = memory;
    }
  }
}

}  // namespace

npe::Target changed_target(const npe::Target& before, const Change& change) {
  if (!change.to_device && change.constants.empty()) return before;
  const kernels::Target& old = before.data();
  const npe::Device device = change.to_device.value_or(old.device);
  auto target = std::make_shared<kernels::Target>(device, old.costs, old.costs_file, old.release,
                                                  old.constants);
  if (device.arch() != old.device.arch()) {
    target->costs_file.reset();
    target->costs = program::load_kernel_costs(device.arch(), std::nullopt);
  }
  for (const auto& [name, value] : change.constants) {
    if (device::find_retired(name) == nullptr) target->constants[name] = value;
  }
  return npe::Target(target);
}

bool changes_call(const Change& change) {
  return change.dtype || change.memory || change.core_grid || change.fidelity ||
         change.config_kind || !change.config.empty() || !change.memories.empty();
}

bool has_config_for(const Change& change, const Signature& signature) {
  return std::ranges::any_of(signature.config_keys, [&](std::string_view key) {
    return config_value(change, key).has_value();
  });
}

std::optional<std::int64_t> config_value(const Change& change, std::string_view key) {
  for (const auto& [given, value] : change.config) {
    if (equal_ignoring_case(given, key)) return std::llround(value);
  }
  return std::nullopt;
}

bool is_sharding(const Change& change) {
  return change.memory && memory_named(*change.memory).sharding != Sharding::interleaved;
}

void check_call_change(const Change& change) {
  if (change.dtype) at_place("dtype", [&] { value_named<DataType>(change.dtype.value_or("")); });
  at_place("memory", [&] { is_sharding(change); });
  if (change.fidelity)
    at_place("fidelity", [&] { value_named<Fidelity>(change.fidelity.value_or("")); });
  if (const auto [x, y] = change.core_grid.value_or(Coord{1, 1});
      std::min(x, y) < 1 || std::max(x, y) > kWidestGrid)
    throw InputError(fmt::format("core_grid: a grid's sides are 1 to {}", kWidestGrid));
  check_config(change);
  for (const std::string& name : change.tensors) at_place("tensors", [&] { check_known(name); });
  for (const auto& entry : change.memories) {
    at_place("memories", [&] {
      check_known(entry.first);
      if (entry.second != kOpenMemory) memory_named(entry.second);
    });
  }
}

void Attributes::change(const Change& change, const DeviceOp& before, Op& after) {
  // Among a report's ops, a config is meant for the matmuls.
  if ((change.config_kind || !change.config.empty()) && !before.has_run)
    throw InputError(fmt::format("{} has no program config", before.function));
  if (change.core_grid) after.settings.compute_grid = {change.core_grid->x, change.core_grid->y};
}

npe::Op changed_op(const npe::Op& op, const Change& change) {
  const DeviceOp& before = op.data();
  check_tensor_names(change, before);
  if (!changes_call(change) && !change.to_device && change.constants.empty()) return op;
  Op call = before.call;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    kernels::Input& input = call.inputs[i];
    const bool is_updated =
        std::ranges::count(before.outputs, i, &kernels::Output::updated_input) > 0;
    const bool is_named =
        is_among(change, input.name, i) || (is_updated && is_among(change, "out", SIZE_MAX));
    const OutputChoice asked = asked_of(change, before, before.inputs[i], is_named, i == 0);
    input.type = asked.dtype.value_or(input.type);
    input.memory = asked.memory.value_or(input.memory);
  }
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    OutputChoice& choice = call.outputs[i];
    if (choice.input) continue;
    const bool is_named = is_among(change, "out", SIZE_MAX);
    const OutputChoice asked = asked_of(change, before, before.outputs[i], is_named, true);
    if (asked.dtype) choice.dtype = asked.dtype;
    if (asked.memory) choice.memory = asked.memory;
  }
  take_memories(change, before, call);
  if (change.fidelity) call.settings.fidelity = value_named<Fidelity>(*change.fidelity);
  if (change.to_device && !change.core_grid) call.settings.compute_grid.reset();
  const std::shared_ptr<Attributes> attributes = call.attributes->copy();
  attributes->change(change, before, call);
  call.attributes = attributes;

  const auto after = std::make_shared<DeviceOp>(
      std::move(call), changed_target(before.target, change), before.origin + ", as changed");
  after->has_run = before.has_run && !changes_call(change) && !change.to_device;
  if (change.core_grid && !change.to_device)
    before.require_cores({change.core_grid->x, change.core_grid->y});
  after->check_rules();
  after->origin = before.origin;
  return npe::Op(after);
}

}  // namespace npe::detail::ops
