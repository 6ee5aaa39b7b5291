#pragma once

#include "ops/conv/stick_shards.hpp"
#include "ops/layout/chain.hpp"

namespace npe::detail::ops {

/// The device ops of a call on images.
class ImageChain : public Chain {
 public:
  explicit ImageChain(const DeviceOp& op) : Chain(op), whole_(&op) {}

  /// A call with the keys of an op file, whose first input is the latest tensor.
  Op next(std::string_view function, const Json& keys, OutputChoice output = {}) const;
  /// Throws InputError where ttnn would refuse it.
  void run(Op call);
  void run(std::string_view function, const Json& keys, OutputChoice output = {}) {
    run(next(function, keys, std::move(output)));
  }

  /// To `[1, 1, sticks, channels]`.
  void flatten() { reshape({1, 1, tensor.batches() * tensor.side(1), tensor.side(0)}); }
  /// As ttnn.to_memory_config. Open shards of the kind that the tensor has leave it where it is.
  void place_in(const std::optional<MemoryConfig>& memory);
  /// As ttnn.to_layout.
  void to_layout(bool is_tiled);
  /// Moves the tensor up in L1, into the room that the one before it has left.
  void close_gap();
  void halo(const SlidingWindow& window, bool is_out_tiled, bool pads_with_zeros,
            bool config_tensors_in_dram);
  /// As ttnn.fold, with the window's stride and padding.
  void fold(const SlidingWindow& window);

  std::vector<TensorSpec> others;  ///< The further outputs of the op that `run` added last.

 private:
  const DeviceOp* whole_;
};

}  // namespace npe::detail::ops
