#include "kernels/element_function.hpp"

#include <algorithm>
#include <array>
#include <deque>

#include "support/text.hpp"

namespace npe::detail::kernels {
namespace {

// By the number of operands. After "=" stands another function that runs the same code, and "~"
// marks one that has an approximation.
constexpr std::array<std::string_view, 3> kFunctionLists{
    "abs acos acosh asin asinh atan atanh bitwise_not cbrt ceil celu clamp clip=clamp cos cosh "
    "deg2rad digamma elu=celu eqz erf erfc erfinv exp~ exp2 expm1 fill=neg floor frac gelu~ gez "
    "gtz "
    "hardmish hardshrink hardsigmoid hardswish hardtanh heaviside i0 i1 identity= isfinite isinf "
    "isnan isneginf isposinf leaky_relu lez lgamma log log10 log1p log2 log_sigmoid logical_not "
    "logit ltz mish neg nez polygamma prelu rad2deg=deg2rad rdiv recip=reciprocal reciprocal relu "
    "relu6 relu_max relu_min round rpow rsqrt selu sigmoid~ sigmoid_accurate=sigmoid sign signbit "
    "silu sin sinh softplus softshrink softsign sqrt square swish=silu tan tanh~ tanhshrink "
    "threshold trunc",
    "add=maximum addalpha atan2 bias_gelu bitwise_and bitwise_or=bitwise_and "
    "bitwise_xor=bitwise_and div=divide~ divide~ eq fmod ge gt hypot isclose ldexp le logaddexp "
    "logaddexp2 logical_and logical_or logical_xor lt maximum minimum=maximum mul=multiply "
    "multiply "
    "ne pow remainder rsub squared_difference sub=maximum subalpha=addalpha subtract=maximum xlogy",
    "where lerp mac addcmul addcdiv"};

struct FunctionTable {
  FunctionTable() {
    for (int operands = 1; std::string_view rest : kFunctionLists) {
      while (!rest.empty()) {
        const std::string_view entry = rest.substr(0, rest.find(' '));
        rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
        add(entry, operands);
      }
      ++operands;
    }
  }

  void add(std::string_view entry, int operands) {
    const bool has_approximation = entry.ends_with('~');
    if (has_approximation) entry.remove_suffix(1);
    const std::string code(entry.substr(entry.find('=') + 1));
    ElementFunction& function = functions.emplace_back();
    function.name = names.emplace_back(entry.substr(0, entry.find('=')));
    function.operands = operands;
    if (!code.empty()) function.cost = cost_names.emplace_back("vector." + code);
    if (has_approximation)
      function.approximate_cost = cost_names.emplace_back("vector." + code + ".approximate");
  }

  std::vector<ElementFunction> functions;
  std::vector<std::string_view> names;
  std::deque<std::string> cost_names;
};

const FunctionTable& function_table() {
  static const FunctionTable kTable;
  return kTable;
}

}  // namespace

std::vector<std::string_view> element_function_names(int operands) {
  std::vector<std::string_view> names;
  for (const ElementFunction& function : function_table().functions) {
    if (function.operands == operands) names.push_back(function.name);
  }
  return names;
}

const ElementFunction& element_function(std::string_view name) {
  return function_table().functions[position_among(name, function_table().names)];
}

}  // namespace npe::detail::kernels
