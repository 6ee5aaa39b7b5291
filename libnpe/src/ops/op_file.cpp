#include "ops/op_file.hpp"

#include "device/config.hpp"
#include "support/json_fields.hpp"
#include "tensor/document.hpp"

namespace npe::detail::ops {
namespace {

kernels::Input read_input(const JsonNode& node) {
  node.allow_only({"name", "shape", "dtype", "layout", "memory", "values"});
  kernels::Input input{tensor::read_spec(node)};
  if (const auto name = node.find("name")) input.name = name->text();
  if (const auto values = node.find("values")) read_value(*values, input.values);
  return input;
}

OutputChoice read_output(const JsonNode& node) {
  node.allow_only({"memory", "dtype", "shape", "input"});
  OutputChoice choice;
  if (const auto type = node.find("dtype")) read_value(*type, choice.dtype);
  if (const auto memory = node.find("memory")) choice.memory = tensor::read_memory(*memory);
  if (const auto shape = node.find("shape")) read_value(*shape, choice.shape);
  if (const auto input = node.find("input")) read_value(*input, choice.input);
  return choice;
}

Json output_document(const OutputChoice& choice) {
  Json document = json_of(OutputChoice{choice.dtype, {}, choice.shape, choice.input});
  if (choice.memory) document["memory"] = tensor::memory_document(*choice.memory);
  return document;
}

// Names are written only where positions do not give them.
bool has_positional_inputs(const Op& op) {
  std::vector<kernels::Input> unnamed = op.inputs;
  for (kernels::Input& input : unnamed) input.name.clear();
  try {
    name_inputs(op.function, op.attributes->signature(), unnamed);
  } catch (const InputError&) {
    return false;
  }
  return std::ranges::equal(unnamed, op.inputs, {}, &kernels::Input::name, &kernels::Input::name);
}

}  // namespace

Op read_op(const JsonNode& root) {
  root.expect_format("npe-op", 1);
  const std::vector<std::string_view> functions = all_functions();
  Op op = call_of(functions[root.at("op").choice(functions)]);
  std::vector<std::string_view> keys{"format", "version", "op",     "device",
                                     "inputs", "output",  "outputs"};
  keys.insert(keys.end(), keys_of<Settings>().begin(), keys_of<Settings>().end());
  const std::vector<std::string> own_keys = op.attributes->keys();
  keys.insert(keys.end(), own_keys.begin(), own_keys.end());
  root.allow_only(keys);

  std::ranges::transform(root.at("inputs").items(), std::back_inserter(op.inputs), read_input);
  std::ranges::transform(root.items_at("outputs"), std::back_inserter(op.outputs), read_output);
  if (const auto output = root.find("output")) {
    if (!op.outputs.empty()) output->fail("give either 'output' or 'outputs'");
    op.outputs.push_back(read_output(*output));
  }
  read_fields(root, op.settings);
  const std::shared_ptr<Attributes> attributes = op.attributes->copy();
  attributes->read(root);
  op.attributes = attributes;
  return op;
}

std::string device_named(const JsonNode& root, const std::filesystem::path& folder) {
  const auto named = root.find("device");
  const std::string name = named ? named->text() : "N150";
  return device::is_builtin_device(name) ? name : (folder / name).string();
}

Json op_document(const Op& op, const npe::Target& target) {
  Json document{{"format", "npe-op"},
                {"version", 1},
                {"op", op.function},
                {"device", target.device().source()}};
  const bool is_positional = has_positional_inputs(op);
  for (const kernels::Input& input : op.inputs) {
    Json& entry = document["inputs"].emplace_back(tensor::spec_document(input));
    if (!is_positional) entry["name"] = input.name;
    if (!input.values.empty()) entry["values"] = input.values;
  }
  if (op.outputs.size() == 1) {
    document["output"] = output_document(op.outputs[0]);
  } else {
    for (const OutputChoice& one : op.outputs) document["outputs"].push_back(output_document(one));
  }
  document.update(json_of(op.settings));
  op.attributes->write(document);
  return document;
}

}  // namespace npe::detail::ops
