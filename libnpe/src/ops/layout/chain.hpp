#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// The device ops of one call, where each takes the output of the one before. A step that ttnn
/// would skip adds nothing. The steps that have arguments are defined in their ops' files.
class Chain {
 public:
  explicit Chain(const DeviceOp& op) : tensor(op.inputs[0]), op_(op) {}

  /// Throws InputError where ttnn would refuse the step.
  Op& add(Op call);
  /// A step on `tensor`. Null `attributes` are the defaults.
  Op& add(std::string_view function, std::shared_ptr<const Attributes> attributes,
          OutputChoice output = {});
  /// The same, with the compute config of the whole call.
  void add_computing(std::string_view function, std::shared_ptr<const Attributes> attributes,
                     OutputChoice output);

  void typecast(DataType type);
  void to_memory(const MemoryConfig& memory);
  void to_rows();
  void to_tiles(OutputChoice output = {});
  /// With the op that pads, even where no padding is needed.
  void to_padded_tiles(OutputChoice output = {});
  void fill_padding();
  void reshape(const Shape& shape);
  void transpose(std::size_t first, std::size_t second, std::optional<MemoryConfig> memory = {});
  /// It copies even the whole tensor.
  void slice(const Shape& start, const Shape& end, std::optional<MemoryConfig> memory = {});
  /// Pads the end of each dimension.
  void pad_to(const Shape& shape);

  TensorSpec tensor;  ///< The latest output. To change its shape is to take a view.
  std::vector<Op> calls;

 private:
  const DeviceOp& op_;
};

/// For a call that only takes a view. Its program has one processor, which does nothing.
inline void launch_nothing(KernelSet& kernels) { kernels.assembler.kernel({0, 0}, "NCRISC"); }

/// Its shape with the padding of its tiles, which gives those at least two dimensions.
Shape padded_shape(const TensorSpec& spec);
inline bool has_padding(const TensorSpec& spec) {
  return spec.width() != spec.side(0) || spec.batch_height() != spec.side(1);
}
/// The same cores, for a tensor of any shape.
inline MemoryConfig with_open_shards(MemoryConfig memory) {
  memory.shard_height = memory.shard_width = 0;
  return memory;
}
/// What the caller asked of the first output, which `infer` may not find there yet.
inline OutputChoice asked_output(const DeviceOp& op) {
  return op.call.outputs.empty() ? OutputChoice{} : op.call.outputs[0];
}
/// Throws InputError if the caller asks for another type than the input's.
void require_same_type(const DeviceOp& op);

}  // namespace npe::detail::ops
