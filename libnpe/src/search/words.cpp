#include "search/words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "ops/op.hpp"
#include "support/fields.hpp"

namespace npe::detail::search {
namespace {

TensorSpec without_idle_cores(TensorSpec spec) {
  tensor::drop_idle_cores(spec);
  return spec;
}

std::string input_name(const ops::DeviceOp& op, std::size_t index) {
  if (op.inputs.size() == 1 || op.inputs[index].name == "input_tensor") return "the input";
  const bool multiplies = op.attributes->signature().family == "matmul";
  if (multiplies && index == 1 && op.inputs[1].batches() == 1) return "the weights";
  if (op.inputs[index].name == "bias") return "the bias";
  if (op.inputs[index].name == "residual_input_tensor") return "the residual";
  return fmt::format("input {}", index);
}

// Tensors that move to the same kind of place share an instruction.
void add_moves(const ops::DeviceOp& before, const ops::DeviceOp& after,
               std::vector<std::string>& words) {
  std::vector<std::pair<std::string, std::vector<std::string>>> moves;
  const auto add = [&](const TensorSpec& old, const TensorSpec& spec, const std::string& name) {
    if (old.type != spec.type)
      words.push_back(fmt::format("store {} as {}", name, name_of(spec.type)));
    const MemoryConfig memory = without_idle_cores(spec).memory;
    if (without_idle_cores(old).memory == memory) return;
    const std::string place = words_for(memory);
    const auto known = std::ranges::find(moves, place, [](const auto& one) { return one.first; });
    (known == moves.end() ? moves.emplace_back(place, 0) : *known).second.push_back(name);
  };
  for (std::size_t i = 0; i < std::min(before.inputs.size(), after.inputs.size()); ++i)
    add(before.inputs[i], after.inputs[i], input_name(after, i));
  add(before.output(), after.output(), after.outputs.size() > 1 ? "the outputs" : "the output");
  for (const auto& [place, names] : moves) {
    words.push_back(fmt::format("keep {}{}{} {}", fmt::join(names.begin(), names.end() - 1, ", "),
                                names.size() > 1 ? " and " : "", names.back(), place));
  }
}

std::string value_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>() ? "on" : "off";
  if (!value.is_array()) return value.dump();
  std::vector<std::string> items;
  std::ranges::transform(value, std::back_inserter(items), value_text);
  return fmt::format("{}", fmt::join(items, "x"));
}

// The values that differ, at any depth.
void add_differences(const Json& before, const Json& after, std::vector<std::string>& found) {
  for (const auto& [key, value] : after.items()) {
    const Json old = before.is_object() ? before.value(key, Json()) : Json();
    if (value.is_object()) {
      add_differences(old, value, found);
    } else if (value != old && key != "kind" && !key.starts_with("fuses_") && key != "num_slices") {
      found.push_back(fmt::format("{} {}", key, value_text(value)));
    }
  }
}

std::string kind_of(const Json& arguments) {
  return arguments.contains("config") ? arguments["config"].value("kind", "") : "";
}

void add_configs(const ops::DeviceOp& before, const ops::DeviceOp& after,
                 std::vector<std::string>& words) {
  Json old = Json::object();
  Json fresh = Json::object();
  before.attributes->write(old);
  after.attributes->write(fresh);
  if (before.function != after.function)
    words.emplace_back("call ttnn.linear in place of minimal_matmul");
  for (const std::string part : {"bias", "activation"}) {
    const std::string key = "fuses_" + part;
    if (fresh.value(key, true) != old.value(key, true))
      words.push_back(fmt::format(
          fmt::runtime(fresh.value(key, true) ? "fuse the {}" : "leave the {} to an op of its own"),
          part));
  }
  if (kind_of(old) != kind_of(fresh)) {
    const Json& config = fresh["config"];
    return words.push_back(fmt::format(
        "use a {} program config, with in0_block_w {} and {}x{} tiles a core", kind_of(fresh),
        config["in0_block_w"].dump(), config["per_core_m"].dump(), config["per_core_n"].dump()));
  }
  std::vector<std::string> settings;
  add_differences(old, fresh, settings);
  if (!settings.empty()) words.push_back(fmt::format("set {}", fmt::join(settings, ", ")));
}

}  // namespace

std::string words_for(const MemoryConfig& memory) {
  if (memory.sharding == Sharding::interleaved) return memory.is_l1 ? "in L1" : "in DRAM";
  if (!memory.is_l1)
    return fmt::format("in DRAM, sharded by {} over {} banks", name_of(memory.sharding),
                       memory.core_count());
  const std::int64_t cores = memory.core_count();
  return fmt::format("in L1, sharded by {} on {} core{}", name_of(memory.sharding), cores,
                     cores == 1 ? "" : "s");
}

std::vector<std::string> words_for(const npe::Op& before, const npe::Op& after) {
  std::vector<std::string> words;
  add_moves(before.data(), after.data(), words);
  add_configs(before.data(), after.data(), words);
  if (before.data().fidelity != after.data().fidelity)
    words.push_back(fmt::format("use {}", name_of(after.data().fidelity)));
  return words;
}

std::string flags_of(const Change& change) {
  std::vector<std::string> flags;
  if (!change.tensors.empty())
    flags.push_back(fmt::format("--tensor {}", fmt::join(change.tensors, ",")));
  for (const auto& [flag, value] : {std::pair("dtype", &change.dtype),
                                    {"memory", &change.memory},
                                    {"fidelity", &change.fidelity},
                                    {"config-kind", &change.config_kind}}) {
    if (*value) flags.push_back(fmt::format("--{} {}", flag, value->value_or("")));
  }
  std::vector<std::string> settings;
  settings.reserve(change.config.size());
  for (const auto& [key, value] : change.config)
    settings.push_back(fmt::format("{}={}", key, value));
  if (!settings.empty()) flags.push_back(fmt::format("--config {}", fmt::join(settings, ",")));
  for (const auto& [name, text] : change.memories)
    flags.push_back(fmt::format("--place {}={}", name, text));
  return fmt::format("{}", fmt::join(flags, " "));
}

}  // namespace npe::detail::search
