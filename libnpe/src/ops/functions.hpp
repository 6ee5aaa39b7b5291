#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "ops/op.hpp"

namespace npe::detail::ops {

/// A ttnn function that has a model.
struct Function {
  std::string_view name;
  Family family = Family::unary;
  std::size_t least_inputs = 1;
  std::size_t most_inputs = 1;
  std::optional<VectorWork> vector_work;
  bool is_measured = true;  ///< Otherwise it has the cost of a like function that was.
};

std::span<const Function> ttnn_functions();

/// Throws InputError, with the cause, if the inputs' shapes do not go with the function.
Shape output_shape_of(const Op& op, const Shape& slice_end);

}  // namespace npe::detail::ops
