#include "kernels/launch.hpp"

#include "support/text.hpp"

namespace npe::detail::kernels {
namespace {

std::vector<ElementFunction> list_element_functions() {
  using enum VectorWork;
  std::vector<ElementFunction> all;
  const auto add = [&](std::initializer_list<std::string_view> names, ElementFunction like) {
    for (const std::string_view name : names) all.emplace_back(like).name = name;
  };
  add({"relu", "neg"}, {{}, false, simple});
  add({"exp", "reciprocal", "recip"}, {{}, false, transcendental});
  add({"gelu"}, {{}, false, compound});
  add({"abs",         "sign",  "square",   "identity", "relu6", "relu_max", "relu_min",
       "leaky_relu",  "clamp", "hardtanh", "fill",     "floor", "ceil",     "round",
       "logical_not", "eqz",   "nez",      "gtz",      "ltz",   "gez",      "lez"},
      {{}, false, simple, false});
  add({"sqrt", "rsqrt", "log", "log2", "exp2", "tanh", "sin", "cos", "hardsigmoid", "hardswish"},
      {{}, false, transcendental, false});
  add({"sigmoid", "silu", "swish", "erf", "elu", "softplus", "mish"}, {{}, false, compound, false});

  add({"add", "subtract", "sub", "multiply", "mul"}, {{}, true, none});
  add({"maximum", "minimum", "rsub", "eq", "ne", "gt", "lt", "ge", "le", "squared_difference",
       "logical_and", "logical_or"},
      {{}, true, simple, false});
  add({"divide", "div"}, {{}, true, transcendental});
  add({"pow"}, {{}, true, compound, false});
  return all;
}

}  // namespace

const std::vector<std::string_view>& names_of(Fidelity /*any*/) {
  static const std::vector<std::string_view> kNames{"LoFi", "HiFi2", "HiFi3", "HiFi4"};
  return kNames;
}

const std::vector<std::string_view>& names_of(OlderKernel /*any*/) {
  static const std::vector<std::string_view> kNames{"barrier-per-write", "barrier-per-page",
                                                    "filled-broadcast", "untilize-by-rows",
                                                    "slow-untilize"};
  return kNames;
}

std::span<const ElementFunction> element_functions() {
  static const std::vector<ElementFunction> kFunctions = list_element_functions();
  return kFunctions;
}

std::vector<std::string_view> element_function_names(bool binary) {
  std::vector<std::string_view> names;
  for (const ElementFunction& function : element_functions()) {
    if (function.is_binary == binary) names.push_back(function.name);
  }
  return names;
}

const ElementFunction& element_function(std::string_view name) {
  std::vector<std::string_view> names;
  for (const ElementFunction& function : element_functions()) names.push_back(function.name);
  return element_functions()[position_among(name, names)];
}

// A move's output replaces its input.
std::int64_t Launch::l1_tensor_bytes() const {
  std::int64_t bytes = 0;
  for (const Input& input : inputs) bytes += input.l1_bytes(area(grid));
  for (const Output& one : outputs)
    bytes += one.updated_input || function == "move" ? 0 : one.l1_bytes(area(grid));
  return bytes;
}

}  // namespace npe::detail::kernels
