#pragma once

#include "ops/conv/stick_shards.hpp"

namespace npe::detail::ops {

/// The device ops of a call on images, where each takes the output of the one before. A step that
/// ttnn would skip adds nothing, and one that it would refuse throws InputError.
class ImageChain {
 public:
  explicit ImageChain(const DeviceOp& op) : tensor(op.inputs[0]), op_(&op) {}

  /// A call with the keys of an op file, whose first input is the latest tensor.
  Op next(std::string_view function, const Json& keys, OutputChoice output = {}) const;
  void add(Op call);
  void add(std::string_view function, const Json& keys, OutputChoice output = {}) {
    add(next(function, keys, std::move(output)));
  }

  void reshape(const Shape& shape);
  /// To `[1, 1, sticks, channels]`.
  void flatten() { reshape({1, 1, tensor.batches() * tensor.side(1), tensor.side(0)}); }
  void to_memory(const MemoryConfig& memory);
  /// The same, unless its shards are left open and the tensor is already sharded in that way.
  void to_asked_memory(const std::optional<MemoryConfig>& memory);
  void to_layout(bool is_tiled);
  /// Moves the tensor up in L1, into the room that the one before it has left.
  void close_gap();
  void halo(const SlidingWindow& window, bool is_out_tiled, bool pads_with_zeros,
            bool config_tensors_in_dram);

  TensorSpec tensor;              ///< The latest output.
  std::vector<TensorSpec> others;  ///< The further outputs of the latest op.
  std::vector<Op> calls;

 private:
  const DeviceOp* op_;
};

/// What the caller asked of the first output, which `infer` may not find there yet.
inline OutputChoice first_choice(const DeviceOp& op) {
  return op.call.outputs.empty() ? OutputChoice{} : op.call.outputs[0];
}

}  // namespace npe::detail::ops
