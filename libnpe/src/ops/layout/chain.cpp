#include "ops/layout/chain.hpp"

#include <fmt/format.h>

namespace npe::detail::ops {

Op& Chain::add(std::string_view function, std::shared_ptr<const Attributes> attributes,
               OutputChoice output) {
  Op call = op_.part(function, {{tensor}});
  if (attributes) call.attributes = std::move(attributes);
  call.outputs = {std::move(output)};
  return add(std::move(call));
}

Op& Chain::add(Op call) {
  const DeviceOp resolved(call, op_.target, "");
  resolved.check_rules();
  tensor = static_cast<const TensorSpec&>(resolved.output());
  return calls.emplace_back(std::move(call));
}

void Chain::add_computing(std::string_view function, std::shared_ptr<const Attributes> attributes,
                          OutputChoice output) {
  Settings& settings = add(function, std::move(attributes), std::move(output)).settings;
  settings.fidelity = op_.fidelity;
  settings.fp32_dest_acc = op_.fp32_dest_acc;
  settings.dst_full_sync = op_.dst_full_sync;
}

void Chain::typecast(DataType type) {
  if (type != tensor.type) add("typecast", nullptr, {type});
}

void Chain::to_memory(const MemoryConfig& memory) {
  if (memory == tensor.memory) return;
  const bool from_shards = tensor.is_in_shards_of_l1();
  const bool to_shards = memory.is_l1 && memory.sharding != Sharding::interleaved;
  std::string_view function = from_shards ? "sharded_to_interleaved" : "copy";
  if (to_shards) function = from_shards ? "reshard" : "interleaved_to_sharded";
  add(function, nullptr, {{}, memory});
}

void Chain::to_rows() {
  if (tensor.is_tiled) add("untilize", nullptr);
}

void Chain::to_tiles(OutputChoice output) {
  if (tensor.is_tiled || has_padding({tensor.shape})) return to_padded_tiles(std::move(output));
  add("tilize", nullptr, std::move(output));
}

void Chain::to_padded_tiles(OutputChoice output) {
  if (!tensor.is_tiled) add("tilize_with_val_padding", nullptr, std::move(output));
}

void Chain::fill_padding() {
  if (has_padding(tensor)) add("fill_implicit_tile_padding", nullptr);
}

Shape padded_shape(const TensorSpec& spec) {
  Shape shape = spec.shape;
  shape.back() = spec.width();
  if (spec.is_tiled && shape.size() == 1) shape.insert(shape.begin(), 1);
  if (shape.size() > 1) shape[shape.size() - 2] = spec.batch_height();
  return shape;
}

void require_same_type(const DeviceOp& op) {
  if (op.output().type != op.inputs[0].type)
    throw InputError(fmt::format("{} cannot change a tensor's dtype", op.function));
}

}  // namespace npe::detail::ops
