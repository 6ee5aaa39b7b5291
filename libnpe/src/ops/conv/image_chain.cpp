#include "ops/conv/image_chain.hpp"

#include "ops/definition.hpp"

namespace npe::detail::ops {
namespace {

// Two sets of ranges may name the same cores in the same order.
bool lies_in(const TensorSpec& tensor, const MemoryConfig& memory) {
  TensorSpec there = tensor;
  there.memory.cores = memory.cores;
  if (there.memory != memory || memory.core_count() != tensor.memory.core_count()) return false;
  if (!tensor.is_sharded() || memory.sharding == Sharding::block) {
    return memory.bounds() == tensor.memory.bounds();
  }
  for (std::int64_t shard = 0; shard < memory.core_count(); ++shard) {
    if (there.shard_core(shard, 0) != tensor.shard_core(shard, 0)) return false;
  }
  return true;
}

}  // namespace

Op ImageChain::next(std::string_view function, const Json& keys, OutputChoice output) const {
  if (std::ranges::count(all_functions(), function) == 0)
    throw InputError(fmt::format("ttnn runs {} for this call, which has no model", function));
  Op call = op_->part(function, {{tensor}});
  call.outputs = {std::move(output)};
  if (keys.empty()) return call;
  const std::shared_ptr<Attributes> attributes = call.attributes->copy();
  attributes->read(JsonNode(keys, std::string(function)));
  call.attributes = attributes;
  return call;
}

void ImageChain::add(Op call) {
  const DeviceOp resolved(call, op_->target, call.function);
  resolved.check_rules();
  tensor = static_cast<const TensorSpec&>(resolved.output());
  others.assign(resolved.outputs.begin() + 1, resolved.outputs.end());
  calls.push_back(std::move(call));
}

void ImageChain::reshape(const Shape& shape) {
  const std::int64_t height = shape[shape.size() - 2];
  const bool keeps_tiles =
      height == tensor.side(1) || (height % kTileSide == 0 && tensor.side(1) % kTileSide == 0);
  if (shape.back() == tensor.side(0) && (!tensor.is_tiled || keeps_tiles)) {
    tensor.shape = shape;
  } else {
    add("reshape", {{"shape", shape}});
  }
}

void ImageChain::to_memory(const MemoryConfig& memory) {
  if (lies_in(tensor, memory)) return;
  const bool from_shards = tensor.is_sharded();
  std::string_view function = from_shards ? "sharded_to_interleaved" : "copy";
  if (memory.sharding != Sharding::interleaved)
    function = from_shards ? "reshard" : "interleaved_to_sharded";
  add(function, {}, {{}, memory});
}

void ImageChain::to_asked_memory(const std::optional<MemoryConfig>& memory) {
  const bool is_open = memory && memory->shard_height == 0 && tensor.is_sharded();
  if (memory && (!is_open || memory->sharding != tensor.memory.sharding)) to_memory(*memory);
}

void ImageChain::to_layout(bool is_tiled) {
  if (tensor.is_tiled == is_tiled) return;
  const bool has_padding = tensor.side(0) % kTileSide != 0 || tensor.side(1) % kTileSide != 0;
  if (is_tiled) return add(has_padding ? "tilize_with_val_padding" : "tilize", {});
  add(has_padding ? "untilize_with_unpadding" : "untilize", {}, {.shape = tensor.shape});
}

void ImageChain::close_gap() {
  if (tensor.memory.is_l1) add("move", {});
}

void ImageChain::halo(const SlidingWindow& window, bool is_out_tiled, bool pads_with_zeros,
                      bool config_tensors_in_dram) {
  add("halo", {{"window", json_of(window)},
               {"is_out_tiled", is_out_tiled},
               {"pads_with_zeros", pads_with_zeros},
               {"config_tensors_in_dram", config_tensors_in_dram}});
}

}  // namespace npe::detail::ops
