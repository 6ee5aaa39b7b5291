#include "ops/conv/image_chain.hpp"

#include "ops/conv/stick_kernels.hpp"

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
  // Sticks that are cut anew, for another kind of sharding, go through DRAM.
  if (reshards && !tensor.is_tiled && memory->shard_width != tensor.memory.shard_width &&
      memory->sharding != tensor.memory.sharding)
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

void ImageChain::fold(const SlidingWindow& window) {
  const std::int64_t channels = tensor.side(0);
  const Shape padded{window.batch_size, window.padded_side(0), window.padded_side(1), channels};
  reshape({window.batch_size, window.input_hw[0], window.input_hw[1], channels});
  if (tensor.memory.sharding == Sharding::height) {
    if (padded != tensor.shape) {
      require(!tensor.is_tiled, "there is no model for folding padded tiles in shards");
      halo(
          {.batch_size = window.batch_size, .input_hw = window.input_hw, .padding = window.padding},
          false, true, false);
      tensor.shape = padded;
    }
    to_layout(false);
    // A shard must hold whole rows of patches.
    const std::int64_t row_sticks = window.stride[0] * padded[2];
    if (tensor.memory.shard_height % row_sticks != 0) {
      const std::int64_t rows = std::max<std::int64_t>(1, tensor.height() / row_sticks);
      const MemoryConfig memory = on_cores(
          Sharding::height, divisors_of(rows, area(whole_->grid)).front(), 1, whole_->grid);
      to_memory(with_shards(memory, tensor.height(), tensor.memory.shard_width, row_sticks, 1));
    }
  } else {
    const auto [top, bottom, left, right] = window.padding;
    if (padded != tensor.shape) {
      const std::vector<Shape> sides{{0, 0}, {top, bottom}, {left, right}, {0, 0}};
      run("pad", {{"padding", sides}});
    }
    if (tensor.is_tiled && !folds_tiles(*whole_, tensor, window.stride[0])) to_layout(false);
  }
  run("fold", {{"stride_h", window.stride[0]}, {"stride_w", window.stride[1]}});
}

void ImageChain::halo(const SlidingWindow& window, bool is_out_tiled, bool pads_with_zeros,
                      bool config_tensors_in_dram) {
  run("halo", {{"window", json_of(window)},
               {"is_out_tiled", is_out_tiled},
               {"pads_with_zeros", pads_with_zeros},
               {"config_tensors_in_dram", config_tensors_in_dram}});
}

}  // namespace npe::detail::ops
