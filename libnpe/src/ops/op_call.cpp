#include "ops/op_call.hpp"

#include <fmt/format.h>

#include "device/config.hpp"
#include "support/text.hpp"

namespace npe::detail::ops {
namespace {

// A key of Change::config, and its place in a document's config.
struct ConfigKey {
  std::string_view name;
  std::string_view pointer;
};
constexpr auto kConfigKeys = std::to_array<ConfigKey>({{"grid_x", "/grid/0"},
                                                       {"grid_y", "/grid/1"},
                                                       {"in0_block_w", "/in0_block_w"},
                                                       {"per_core_m", "/per_core_m"},
                                                       {"per_core_n", "/per_core_n"},
                                                       {"out_block_h", "/out_block/0"},
                                                       {"out_block_w", "/out_block/1"},
                                                       {"out_subblock_h", "/out_subblock/0"},
                                                       {"out_subblock_w", "/out_subblock/1"},
                                                       {"mcast_in0", "/mcast_in0"},
                                                       {"transpose_mcast", "/transpose_mcast"},
                                                       {"fuse_batch", "/fuse_batch"}});

std::size_t choice_of(const std::string& field, const std::string& value,
                      const std::vector<std::string_view>& names) {
  const Json text = value;
  return JsonNode(text, field).choice(names);
}

Json::json_pointer pointer_of(const std::string& key) {
  std::vector<std::string_view> names;
  names.reserve(kConfigKeys.size());
  for (const ConfigKey& known : kConfigKeys) names.push_back(known.name);
  return Json::json_pointer(std::string(kConfigKeys[choice_of("config", key, names)].pointer));
}

bool is_sharding(const Change& change) {
  return change.memory &&
         choice_of("memory", *change.memory, {"dram", "l1", "height", "width", "block"}) > 1;
}

// The output comes after the inputs.
bool is_selected(const Change& change, const Op& op, std::size_t index) {
  const std::string name = index == op.inputs.size() ? "out" : std::to_string(index);
  return change.tensors.empty() || std::ranges::count(change.tensors, name) > 0;
}

void change_tensor(const Change& change, const Op& op, std::size_t index, Json& entry) {
  const bool is_output = index == op.inputs.size();
  const Tensor& tensor = is_output ? op.output : op.inputs[index];
  if (tensor.is_in_shards_of_l1() && change.core_grid) {
    entry["memory"].erase("grid");
    entry["memory"].erase("shard_shape");
  }
  if (!is_selected(change, op, index)) return;
  const bool is_named = !change.tensors.empty();
  if (change.dtype && (is_named || tensor.is_tiled)) entry["dtype"] = *change.dtype;
  if (!change.memory) return;
  const bool is_activation = index == 0 || is_output ||
                             (op.family != Family::matmul && tensor.shape == op.inputs[0].shape);
  if (!is_sharding(change)) {
    entry["memory"] = {{"buffer", *change.memory}};
  } else if (is_named || is_activation) {
    entry["memory"] = {{"layout", *change.memory}};
  }
}

// Blocks that the change does not name follow the sizes that they have to divide.
Json changed_config(const Change& change, const MatmulConfig& before) {
  Json config = config_document(before);
  if (change.config_kind) config["kind"] = *change.config_kind;
  for (const auto& [key, value] : change.config) {
    Json& entry = config[pointer_of(key)];
    entry = entry.is_boolean() ? Json(value != 0) : Json(value);
  }
  const auto names = [&](std::string_view start) {
    return std::ranges::any_of(change.config,
                               [&](const auto& entry) { return entry.first.starts_with(start); });
  };
  if (names("per_core") && !names("out_block")) config.erase("out_block");
  if ((names("per_core") || names("out_block")) && !names("out_subblock"))
    config.erase("out_subblock");
  return config;
}

void change_program_config(const Change& change, const OpCall& call, Json& document) {
  const bool sets_config = change.config_kind || !change.config.empty();
  if (call.op.family != Family::matmul) {
    // Among a report's ops, a config is meant for the matmuls.
    if (sets_config && !call.has_run)
      throw InputError(fmt::format("{} has no program config", call.op.function));
    if (change.core_grid) document["compute_grid"] = {change.core_grid->x, change.core_grid->y};
    return;
  }
  if (change.core_grid) document["core_grid"] = {change.core_grid->x, change.core_grid->y};
  const bool moves_shards = is_sharding(change) || change.core_grid;
  if (change.config_kind == "auto" ||
      (!sets_config && (moves_shards || !call.document.contains("config")))) {
    document.erase("config");
  } else if (sets_config) {
    document["config"] = changed_config(change, call.op.config);
  }
}

}  // namespace

OpCall::OpCall(Json json, std::string place, const std::optional<npe::Device>& given,
               const std::optional<std::filesystem::path>& costs_file,
               const std::filesystem::path& folder)
    : document(std::move(json)), origin(std::move(place)) {
  const JsonNode root(document, origin);
  const auto named = root.find("device");
  const std::string name = named ? named->text() : "N150";
  op =
      read_op(root, given ? given->data()
                          : device::load_device(
                                device::is_builtin_device(name) ? name : (folder / name).string()));
  costs = program::load_kernel_costs(op.device.arch, costs_file);
  if (given) document["device"] = given->source();
}

bool changes_call(const Change& change) {
  return change.dtype || change.memory || change.core_grid || change.fidelity ||
         change.config_kind || !change.config.empty();
}

void check_call_change(const Change& change) {
  if (change.dtype) choice_of("dtype", *change.dtype, data_type_names());
  is_sharding(change);
  if (change.fidelity) choice_of("fidelity", *change.fidelity, fidelity_names());
  if (change.config_kind.value_or("auto") != "auto")
    choice_of("config_kind", change.config_kind.value_or(""), matmul_kind_names());
  for (const auto& [key, value] : change.config) pointer_of(key);
  for (const std::string& name : change.tensors) {
    if (name != "out" &&
        (name.empty() || name.find_first_not_of("0123456789") != std::string::npos))
      throw InputError(fmt::format("tensors: '{}' is neither an input's number nor 'out'", name));
  }
}

OpCall changed_call(OpCall call, const Change& change) {
  const Op& op = call.op;
  Json document = resolved_document(call.document, op);
  std::size_t selected = 0;
  for (std::size_t i = 0; i <= op.inputs.size(); ++i) {
    change_tensor(change, op, i, i < op.inputs.size() ? document["inputs"][i] : document["output"]);
    selected += is_selected(change, op, i) ? 1 : 0;
  }
  if (selected == 0) {
    throw InputError(fmt::format("{} has no such tensor; its inputs are 0 to {}", op.function,
                                 op.inputs.size() - 1));
  }
  if (change.fidelity) document["fidelity"] = *change.fidelity;
  change_program_config(change, call, document);

  device::Device device = op.device;
  if (change.to_device) {
    device = change.to_device->data();
    if (device.arch != op.device.arch)
      call.costs = program::load_kernel_costs(device.arch, std::nullopt);
    document["device"] = change.to_device->source();
    if (!change.core_grid) document.erase("compute_grid");
  }
  call.has_run &= !changes_call(change) && !change.to_device;
  call.document = std::move(document);
  for (const auto& [name, value] : change.constants)
    if (device::find_retired(name) == nullptr)
      device.constants.*device::constant_spec(name).member = value;
  call.op = read_op({call.document, call.origin + ", as changed"}, std::move(device));
  return call;
}

Change change_to(const MatmulConfig& config) {
  const Json document = config_document(config);
  Change change{.config_kind = document["kind"].get<std::string>()};
  for (const auto& [name, pointer] : kConfigKeys) {
    const Json& value = document[Json::json_pointer(std::string(pointer))];
    change.config[std::string(name)] =
        value.is_boolean() ? static_cast<double>(value.get<bool>()) : value.get<double>();
  }
  return change;
}

}  // namespace npe::detail::ops
