#include "ops/op_file.hpp"

#include "device/config.hpp"
#include "support/json_fields.hpp"
#include "tensor/document.hpp"

namespace npe::detail::ops {
namespace {

// These of ttnn's keywords change the values, but not the time.
constexpr auto kTimelessKeys = std::to_array<std::string_view>(
    {"epsilon",     "value",      "pad_value", "numeric_stable", "keep_l1_aligned",
     "min",         "max",        "min_val",   "max_val",        "decimals",
     "alpha",       "beta",       "threshold", "negative_slope", "upper_limit",
     "lower_limit", "fill_value", "exponent",  "scale",          "scalar"});

kernels::Input read_input(const JsonNode& node, bool may_be_on_host) {
  node.allow_only({"name", "shape", "dtype", "layout", "memory", "values"});
  kernels::Input input{tensor::read_spec(node, may_be_on_host)};
  if (const auto name = node.find("name")) input.name = name->text();
  if (const auto values = node.find("values")) read_value(*values, input.values);
  return input;
}

// A keyword such as `"bias": {"input": 2}` gives that input its name.
void read_input_names(const JsonNode& root, Op& op) {
  for (const Parameter& parameter : op.attributes->signature().inputs) {
    const auto named = root.find(parameter.name);
    if (!named) continue;
    named->allow_only({"input"});
    op.inputs[named->at("input").integer(0, std::ssize(op.inputs) - 1)].name = parameter.name;
  }
}

void read_compute_config(const JsonNode& node, Settings& settings) {
  node.allow_only({"math_fidelity", "math_approx_mode", "fp32_dest_acc_en", "packer_l1_acc",
                   "dst_full_sync_en"});
  if (const auto fidelity = node.find("math_fidelity")) read_value(*fidelity, settings.fidelity);
  for (const auto& [key, field] : {std::pair("math_approx_mode", &settings.approximate),
                                   std::pair("fp32_dest_acc_en", &settings.fp32_dest_acc),
                                   std::pair("packer_l1_acc", &settings.packer_l1_acc),
                                   std::pair("dst_full_sync_en", &settings.dst_full_sync)}) {
    if (const auto given = node.find(key)) *field = given->flag();
  }
}

// ttnn's two ways to give the shape of an output that is padded, or unpadded.
void read_output_shape(const JsonNode& root, Op& op) {
  for (const std::string_view key : {"output_tensor_shape", "output_tensor_end"}) {
    const auto given = root.find(key);
    if (!given) continue;
    op.outputs.resize(std::max<std::size_t>(1, op.outputs.size()));
    Shape& shape = op.outputs[0].shape.emplace();
    read_value(*given, shape);
    for (std::int64_t& side : shape) side += key.ends_with("end") ? 1 : 0;
  }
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
  std::vector<std::string_view> keys{"format",
                                     "version",
                                     "op",
                                     "device",
                                     "inputs",
                                     "output",
                                     "outputs",
                                     "output_tensor_shape",
                                     "output_tensor_end",
                                     "compute_kernel_config",
                                     "compute_config"};
  const Signature& signature = op.attributes->signature();
  std::ranges::transform(signature.inputs, std::back_inserter(keys), &Parameter::name);
  keys.insert(keys.end(), keys_of<Settings>().begin(), keys_of<Settings>().end());
  const std::vector<std::string> own_keys = op.attributes->keys();
  keys.insert(keys.end(), own_keys.begin(), own_keys.end());
  for (const std::string_view key : kTimelessKeys) {
    if (root.find(key)) keys.push_back(key);
  }
  root.allow_only(keys);

  for (const JsonNode& input : root.at("inputs").items())
    op.inputs.push_back(read_input(input, signature.prepares_weights && !op.inputs.empty()));
  read_input_names(root, op);
  std::ranges::transform(root.items_at("outputs"), std::back_inserter(op.outputs), read_output);
  if (const auto output = root.find("output")) {
    if (!op.outputs.empty()) output->fail("give either 'output' or 'outputs'");
    op.outputs.push_back(read_output(*output));
  }
  read_output_shape(root, op);
  for (const char* key : {"compute_kernel_config", "compute_config"}) {
    if (const auto config = root.find(key)) read_compute_config(*config, op.settings);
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
