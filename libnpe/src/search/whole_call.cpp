#include "search/whole_call.hpp"

#include <nlohmann/json.hpp>

#include "ops/op.hpp"
#include "support/text.hpp"

namespace npe::detail::search {
namespace {

using DeviceOps = std::vector<const ops::DeviceOp*>;

bool has_argument(const CallSite& site, std::string_view key) {
  return std::ranges::count(site.arguments, key, &CallArgument::key) > 0;
}

npe::Op resolved(ops::Op call, const ops::DeviceOp& like) {
  const auto op = std::make_shared<ops::DeviceOp>(std::move(call), like.target, like.origin);
  return npe::Op(op);
}

void set_keys(ops::Op& call, const Json& keys) {
  const std::shared_ptr<ops::Attributes> attributes = call.attributes->copy();
  attributes->read(JsonNode(keys, call.function));
  call.attributes = attributes;
}

// ttnn follows a matmul with ops of their own for what it cannot fuse.
std::optional<npe::Op> whole_linear(const CallSite& site, const std::vector<DeviceCall>& launches,
                                    const DeviceOps& parts) {
  if (parts[0]->function != "matmul") return std::nullopt;
  ops::Op call = parts[0]->call;
  std::size_t next = 1;
  if (parts[next]->function == "add" && has_argument(site, "bias") && call.inputs.size() == 2 &&
      parts[next]->inputs.size() == 2) {
    call.inputs.push_back({static_cast<const TensorSpec&>(parts[next++]->inputs[1])});
    set_keys(call, {{"fuses_bias", false}});
  }
  if (next + 1 == parts.size() && has_argument(site, "activation")) {
    const std::optional<npe::Op>& last = launches[next++].op;
    const auto activation = last ? as_activation(*last) : std::nullopt;
    if (!activation) return std::nullopt;
    call.settings.activations = {*activation};
    set_keys(call, {{"fuses_activation", false}});
  }
  if (next < parts.size()) return std::nullopt;
  call.outputs[0] = {parts.back()->output().type, parts.back()->output().memory};
  return resolved(std::move(call), *parts[0]);
}

// Its own arguments say what it computes, and its main device op how precisely.
std::optional<npe::Op> whole_image_call(const graph::ScriptSite& site, const DeviceOps& parts) {
  const auto main = std::ranges::find_if(parts, [](const ops::DeviceOp* part) {
    return part->function == "prim_conv2d" || part->function == "prim_pool2d" ||
           part->function == "matmul";
  });
  if (main == parts.end() || site.inputs.empty() || site.outputs.empty()) return std::nullopt;
  const ops::DeviceOp& computes = **main;
  ops::Op call = ops::call_of(short_name(site.site));
  Json keys = parse_json(site.values, site.site.function);
  const std::vector<std::string_view>& positional = call.attributes->signature().positional;
  for (std::size_t i = 0; i < positional.size(); ++i) {
    const std::string position = std::to_string(i + 1);
    if (keys.contains(position)) keys[std::string(positional[i])] = Json(keys[position]);
  }
  set_keys(call, keys);
  call.settings = computes.call.settings;
  call.inputs = {{site.inputs[0].spec}};
  call.outputs = {{site.outputs[0].type}};
  if (has_argument(site.site, "memory_config")) call.outputs[0].memory = site.outputs[0].memory;
  if (call.function != "conv2d") return resolved(std::move(call), computes);
  // Weights count as prepared if they are tiled.
  const std::int64_t channels = JsonNode(keys, "conv2d").at("out_channels").integer(1, INT32_MAX);
  for (std::size_t i = 1; i < computes.inputs.size(); ++i)
    call.inputs.push_back({{{1, 1, kTileSide, channels}, computes.inputs[i].type}});
  return resolved(std::move(call), computes);
}

std::optional<npe::Op> assembled(const graph::ScriptSite& site,
                                 const std::vector<DeviceCall>& launches, const DeviceOps& parts) {
  const std::string_view name = short_name(site.site);
  if (!site.values.empty()) return whole_image_call(site, parts);
  if (parts.size() == 1) return launches[0].op;
  if (name == "linear" || name == "matmul") return whole_linear(site.site, launches, parts);
  if (name != "scaled_dot_product_attention" || parts.size() != 2) return std::nullopt;
  ops::Op call = parts[1]->call;
  set_keys(call, {{"scales_mask", true}});
  return resolved(std::move(call), *parts[1]);
}

}  // namespace

std::string_view short_name(const CallSite& site) {
  return std::string_view(site.function).substr(site.function.rfind('.') + 1);
}

std::optional<npe::Op> whole_call(const graph::ScriptSite& site,
                                  const std::vector<DeviceCall>& launches) {
  DeviceOps parts;
  for (const DeviceCall& launch : launches) {
    if (!launch.op) return std::nullopt;
    parts.push_back(&launch.op->data());
  }
  if (parts.empty() || !site.site.memory_key || (parts.size() == 1 && parts[0]->function == "move"))
    return std::nullopt;
  // Another function may run the same device op, but takes other arguments for its configs.
  const ops::Signature& signature = parts[0]->attributes->signature();
  const bool has_configs = !signature.config_keys.empty() || signature.family == "norm";
  if (has_configs && site.values.empty() &&
      std::ranges::count(signature.functions, short_name(site.site)) == 0)
    return std::nullopt;
  try {
    return assembled(site, launches, parts);
  } catch (const InputError&) {
    return std::nullopt;  // The model does not cover one of its arguments.
  }
}

std::optional<std::string> as_activation(const npe::Op& op) {
  const ops::DeviceOp& own = op.data();
  if (own.inputs.size() != 1 || !own.call.settings.activations.empty()) return std::nullopt;
  if (own.function == "gelu") return own.approximates ? "gelu(1)" : "gelu(0)";
  constexpr std::array kPlain{"relu", "relu6", "silu"};
  if (std::ranges::count(kPlain, own.function) == 0) return std::nullopt;
  return own.function;
}

}  // namespace npe::detail::search
