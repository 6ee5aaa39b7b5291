#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace npe::detail::kernels {

/// A function of each element of one, two or three tensors.
struct ElementFunction {
  std::string_view name;
  int operands = 1;
  /// The names of its costs on the vector engine, for a tile. Without the first it needs none, and
  /// without the second it has no faster form.
  std::string_view cost;
  std::string_view approximate_cost;
};

std::vector<std::string_view> element_function_names(int operands);
/// Throws InputError if there is none of that name.
const ElementFunction& element_function(std::string_view name);
/// A binary function with a scalar, which costs what a unary one with a constant does.
inline ElementFunction with_scalar(std::string_view name) {
  return {name, 1, element_function("prelu").cost, {}};
}

}  // namespace npe::detail::kernels
