#include "ops/functions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <initializer_list>

namespace npe::detail::ops {
namespace {

using Names = std::initializer_list<std::string_view>;

std::vector<Function> list_functions() {
  constexpr std::size_t kMostJoined = 64;
  std::vector<Function> all;
  const auto add = [&](Names names, Function like) {
    for (const std::string_view name : names) all.emplace_back(like).name = name;
  };
  const auto plain = [](Family family, std::size_t least = 1, std::size_t most = 1) {
    return Function{{}, family, least, most, std::nullopt};
  };
  add({"matmul", "linear", "minimal_matmul"}, plain(Family::matmul, 2, 3));
  add({"add", "subtract", "sub", "multiply", "mul"}, plain(Family::binary, 1, 2));
  add({"typecast"}, plain(Family::typecast));
  add({"move", "copy", "clone"}, plain(Family::copy));
  add({"transpose", "permute"}, plain(Family::permute));
  add({"slice"}, plain(Family::slice));
  add({"concat"}, plain(Family::concat, 1, kMostJoined));
  add({"tilize", "tilize_with_val_padding", "tilize_with_zero_padding"}, plain(Family::tilize));
  add({"untilize", "untilize_with_unpadding"}, plain(Family::untilize));
  add({"interleaved_to_sharded"}, plain(Family::to_sharded));
  add({"sharded_to_interleaved"}, plain(Family::to_interleaved));
  add({"reshard"}, plain(Family::reshard));
  add({"layer_norm", "rms_norm"}, plain(Family::norm, 1, 4));
  add({"softmax"}, plain(Family::softmax, 1, 2));
  add({"all_gather"}, plain(Family::all_gather));
  add({"reduce_scatter"}, plain(Family::reduce_scatter));

  add({"relu", "neg"}, {{}, Family::unary, 1, 1, VectorWork::simple});
  add({"exp", "reciprocal", "recip"}, {{}, Family::unary, 1, 1, VectorWork::transcendental});
  add({"gelu"}, {{}, Family::unary, 1, 1, VectorWork::compound});
  add({"abs",         "sign",  "square",   "identity", "relu6", "relu_max", "relu_min",
       "leaky_relu",  "clamp", "hardtanh", "fill",     "floor", "ceil",     "round",
       "logical_not", "eqz",   "nez",      "gtz",      "ltz",   "gez",      "lez"},
      {{}, Family::unary, 1, 1, VectorWork::simple, false});
  add({"sqrt", "rsqrt", "log", "log2", "exp2", "tanh", "sin", "cos", "hardsigmoid", "hardswish"},
      {{}, Family::unary, 1, 1, VectorWork::transcendental, false});
  add({"sigmoid", "silu", "swish", "erf", "elu", "softplus", "mish"},
      {{}, Family::unary, 1, 1, VectorWork::compound, false});
  add({"maximum", "minimum", "rsub", "eq", "ne", "gt", "lt", "ge", "le", "squared_difference",
       "logical_and", "logical_or"},
      {{}, Family::binary, 1, 2, VectorWork::simple, false});
  add({"divide", "div"}, {{}, Family::binary, 1, 2, VectorWork::transcendental});
  add({"pow"}, {{}, Family::binary, 1, 2, VectorWork::compound, false});
  return all;
}

[[noreturn]] void refuse_shapes(const Tensor& a, const Tensor& b, std::string_view problem) {
  throw InputError(fmt::format("the shapes {} and {} {}", a.shape, b.shape, problem));
}

Shape broadcast_shape(const Tensor& a, const Tensor& b, std::size_t from_last) {
  Shape shape(std::max(a.shape.size(), b.shape.size()));
  for (std::size_t dim = from_last; dim < shape.size(); ++dim) {
    if (a.side(dim) != b.side(dim) && a.side(dim) != 1 && b.side(dim) != 1)
      refuse_shapes(a, b, fmt::format("differ in dimension -{}, and neither is 1 there", dim + 1));
    shape[shape.size() - 1 - dim] = std::max(a.side(dim), b.side(dim));
  }
  return shape;
}

Shape product_shape(const Op& op) {
  const Tensor& a = op.inputs[0];
  const Tensor& b = op.inputs[1];
  if (a.side(0) != b.side(1) || b.shape.size() < 2)
    refuse_shapes(a, b,
                  fmt::format("do not multiply: {} columns meet {} rows", a.side(0), b.side(1)));
  if (a.batches() != b.batches() && a.batches() > 1 && b.batches() > 1)
    refuse_shapes(a, b, "do not multiply: their batches differ");
  if (op.inputs.size() > 2 && op.inputs[2].width() != b.width())
    refuse_shapes(b, op.inputs[2], "of the weights and the bias differ in width");
  Shape shape = broadcast_shape(a, b, 2);
  shape.back() = b.side(0);
  shape[shape.size() - 2] = a.side(1);
  return shape;
}

Shape joined_shape(const Op& op) {
  Shape shape = op.inputs[0].shape;
  for (const Tensor& next : std::span(op.inputs).subspan(1)) {
    Shape others = next.shape;
    if (others.size() == shape.size()) others[op.dim] = shape[op.dim];
    if (others != shape)
      refuse_shapes(op.inputs[0], next, fmt::format("differ outside dimension {}", op.dim));
    shape[op.dim] += next.shape[op.dim];
  }
  return shape;
}

Shape sliced_shape(const Op& op, const Shape& end) {
  Shape shape = op.inputs[0].shape;
  bool is_inside = op.start.size() == shape.size() && end.size() == shape.size();
  for (std::size_t dim = 0; is_inside && dim < shape.size(); ++dim) {
    is_inside = op.start[dim] < end[dim] && end[dim] <= shape[dim];
    shape[dim] = end[dim] - op.start[dim];
  }
  if (is_inside) return shape;
  throw InputError(fmt::format("the slice from {} to {} is no part of the shape {}", op.start, end,
                               op.inputs[0].shape));
}

}  // namespace

std::span<const Function> ttnn_functions() {
  static const std::vector<Function> kFunctions = list_functions();
  return kFunctions;
}

Shape output_shape_of(const Op& op, const Shape& slice_end) {
  Shape shape = op.inputs[0].shape;
  switch (op.family) {
    case Family::matmul:
      return product_shape(op);
    case Family::binary:
      return broadcast_shape(op.inputs.front(), op.inputs.back(), 0);
    case Family::concat:
      return joined_shape(op);
    case Family::slice:
      return sliced_shape(op, slice_end);
    case Family::permute:
      for (std::size_t i = 0; i < shape.size(); ++i) shape[i] = op.inputs[0].shape[op.order[i]];
      return shape;
    case Family::norm:
      for (const Tensor& other : op.inputs) {
        // A weight may be folded into rows of 32.
        if (other.side(0) != shape.back() &&
            other.batches() * other.side(1) * other.side(0) != shape.back())
          refuse_shapes(op.inputs[0], other, "of the input and its weight or bias differ in width");
      }
      return shape;
    case Family::all_gather:
      shape[op.dim] *= op.cluster.devices;
      return shape;
    case Family::reduce_scatter:
      if (shape[op.dim] % op.cluster.devices != 0) {
        throw InputError(fmt::format("dimension {} of {} does not divide among {} devices", op.dim,
                                     shape, op.cluster.devices));
      }
      shape[op.dim] /= op.cluster.devices;
      return shape;
    default:
      return shape;
  }
}

}  // namespace npe::detail::ops
