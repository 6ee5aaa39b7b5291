#include "importers/script_calls.hpp"

#include "support/json_fields.hpp"
#include "tensor/document.hpp"

namespace npe::detail::importers {
namespace {

// These are written into code, so they must be no more than names.
std::string dotted_name(const JsonNode& node) {
  std::string text = node.text();
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  };
  if (text.empty() || !std::ranges::all_of(text, is_allowed))
    node.fail("expected a name of letters, digits, '_' and '.'");
  return text;
}

// One that libnpe cannot describe matches no op's tensor, so its calls are left as they are.
TensorSpec script_tensor(const JsonNode& node) {
  try {
    TensorSpec spec = tensor::read_spec(node);
    spec.check();
    return spec;
  } catch (const InputError&) {
    return {{1}};
  }
}

std::string optional_text(const JsonNode& node, std::string_view key) {
  const auto found = node.find(key);
  return found ? found->text() : "";
}

graph::ScriptSite read_site(const JsonNode& node) {
  graph::ScriptSite read;
  read.site = {node.at("key").text(),
               dotted_name(node.at("function")),
               optional_text(node, "source"),
               optional_text(node, "code"),
               optional_text(node, "target"),
               {},
               {}};
  for (const JsonNode& argument : node.items_at("arguments"))
    read.site.arguments.push_back({dotted_name(argument.at("key")), argument.at("text").text()});
  if (const auto key = node.find("memory_key")) read.site.memory_key = dotted_name(*key);
  read.site.caller = optional_text(node, "caller");
  if (const auto count = node.find("other_sites"))
    read.site.other_sites = count->integer(0, INT32_MAX);
  for (const JsonNode& input : node.items_at("inputs"))
    read.inputs.push_back(
        {dotted_name(input.at("key")), script_tensor(input), input.at("is_named").flag()});
  std::ranges::transform(node.items_at("outputs"), std::back_inserter(read.outputs), script_tensor);
  read.values = optional_text(node, "values");
  return read;
}

std::vector<std::int64_t> buffers_at(const JsonNode& node, std::string_view key) {
  std::vector<std::int64_t> buffers;
  for (const JsonNode& one : node.items_at(key)) buffers.push_back(one.integer(0, INT64_MAX));
  return buffers;
}

void read_step(const JsonNode& node, graph::Script& script) {
  graph::ScriptCall& call = script.calls.emplace_back();
  call = {
      .site = static_cast<std::size_t>(node.at("site").integer(0, std::ssize(script.sites) - 1)),
      .inputs = buffers_at(node, "inputs"),
      .outputs = buffers_at(node, "outputs"),
      .freed_before = buffers_at(node, "freed"),
      .freed_within = buffers_at(node, "frees")};
  const graph::ScriptSite& site = script.sites[call.site];
  if (call.inputs.size() != site.inputs.size() || call.outputs.size() != site.outputs.size())
    node.fail("its buffers are not as many as its site's tensors");
  if (const auto ids = node.find("ids")) {
    std::array<std::int64_t, 2> ends{};
    read_value(*ids, ends);
    std::tie(call.first_id, call.end_id) = std::tie(ends[0], ends[1]);
  }
  if (const auto bytes = node.find("other_l1_bytes"))
    call.other_l1_bytes = bytes->integer(0, INT32_MAX);
  for (const JsonNode& item : node.items_at("l1_bytes")) {
    std::array<std::int64_t, 2> size{};
    read_value(item, size);
    script.l1_bytes_of_buffer[size[0]] = std::max<std::int64_t>(0, size[1]);
  }
}

}  // namespace

graph::Script read_script(const JsonNode& root) {
  graph::Script script;
  std::ranges::transform(root.items_at("sites"), std::back_inserter(script.sites), read_site);
  for (const JsonNode& node : root.items_at("steps")) read_step(node, script);
  if (const auto bytes = root.find("l1_bytes")) script.l1_bytes = bytes->integer(1, INT32_MAX);
  return script;
}

}  // namespace npe::detail::importers
