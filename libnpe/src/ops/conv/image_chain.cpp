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
  Op call = whole_->part(function, {{tensor}});
  call.outputs = {std::move(output)};
  const std::shared_ptr<Attributes> attributes = call.attributes->copy();
  attributes->read(JsonNode(keys, std::string(function)));
  call.attributes = attributes;
  return call;
}

void ImageChain::run(Op call) {
  const DeviceOp resolved(call, whole_->target, call.function);
  resolved.check_rules();
  tensor = static_cast<const TensorSpec&>(resolved.output());
  others.assign(resolved.outputs.begin() + 1, resolved.outputs.end());
  calls.push_back(std::move(call));
}

void ImageChain::place_in(const std::optional<MemoryConfig>& memory) {
  if (!memory || lies_in(tensor, *memory)) return;
  const bool reshards = tensor.is_sharded() && memory->sharding != Sharding::interleaved;
  if (reshards && memory->shard_height == 0 && memory->sharding == tensor.memory.sharding) return;
  // Sticks that are cut anew go through DRAM.
  if (reshards && !tensor.is_tiled && memory->shard_width != tensor.memory.shard_width)
    to_memory({});
  to_memory(*memory);
}

void ImageChain::to_layout(bool is_tiled) {
  const Shape shape = tensor.shape;
  if (tensor.is_tiled && !is_tiled)
    add(has_padding(tensor) ? "untilize_with_unpadding" : "untilize", nullptr, {.shape = shape});
  if (tensor.is_tiled || !is_tiled) return;
  if (tensor.memory.sharding == Sharding::height && has_padding({shape}))
    pad_to(padded_shape({shape}));
  to_tiles();
  tensor.shape = shape;
}

void ImageChain::close_gap() {
  if (tensor.memory.is_l1) add("move", nullptr);
}

void ImageChain::halo(const SlidingWindow& window, bool is_out_tiled, bool pads_with_zeros,
                      bool config_tensors_in_dram) {
  run("halo", {{"window", json_of(window)},
               {"is_out_tiled", is_out_tiled},
               {"pads_with_zeros", pads_with_zeros},
               {"config_tensors_in_dram", config_tensors_in_dram}});
}

}  // namespace npe::detail::ops
