#pragma once

#include <functional>

#include "ops/op.hpp"

// Into shards, out of them, and from one set to another. Each core moves its own shard.
namespace npe::detail::ops {

/// Each core has one unit of work, its shard, whose pages are the inner loop.
class ShardMove {
 public:
  ShardMove(KernelSet& kernels, const PlacedTensor& sharded, const PlacedTensor& interleaved,
            std::int64_t slice_index)
      : kernels_(kernels),
        sharded_(sharded),
        interleaved_(interleaved),
        first_page_(slice_index * sharded.pages()) {
    if (!sharded.is_in_shards_of_l1() || interleaved.is_sharded())
      kernels.refuse("unless one side is sharded in L1 and the other is interleaved");
    shards_ = kernels::split_by_shards(sharded);
  }

  std::int64_t cores() const { return std::ssize(shards_); }

  template <class AfterPage>
  Pipeline::Stage stage(bool reads, AfterPage after_page) const {
    return [=, this](DataKernel& kernel, const Share& /*share*/, std::int64_t core) {
      const Share& shard = shards_[core];
      const std::int64_t count = pages().rounds(shard.count);
      for (std::int64_t i = 0; i < count; ++i) {
        move_page(kernel, reads, first_page_ + shard.unit(i));
        after_page(kernel, shard.core, i + 1);
      }
      if (reads) kernel->read_barrier();
    };
  }

  // A compute kernel converts the whole shard, if the two sides' types differ.
  void finish(Pipeline pipeline) const {
    const Launch& op = kernels_.op;
    if (op.inputs[0].type != op.output().type) {
      const std::int64_t count = pages().rounds(shards_[0].count);
      pipeline.passes = {{"convert", Math::copy, count, op.inputs[0].type, op.output().type}};
      pipeline.in_bytes = pipeline.out_bytes = shards_[0].count * interleaved_.page_bytes();
      pipeline.depth = 1;
    }
    Shares cores;
    cores.reserve(shards_.size());
    for (const Share& shard : shards_) cores.push_back({shard.core, std::ssize(cores), 1});
    kernels_.add_pipeline(cores, pipeline);
  }

 private:
  program::Loop pages() const { return kernels_.loop(shards_[0].count, 1); }

  void move_page(DataKernel& kernel, bool reads, std::int64_t page) const {
    if (sharded_.is_tiled)
      return kernel.move(reads, interleaved_, page, 0, interleaved_.page_bytes());
    const std::int64_t column = page % sharded_.page_columns() * sharded_.page_width();
    kernel.move_row(reads, interleaved_, page / sharded_.page_columns(), column,
                    std::min(sharded_.page_width(), sharded_.width() - column));
  }

  KernelSet& kernels_;
  const PlacedTensor& sharded_;
  const PlacedTensor& interleaved_;
  std::int64_t first_page_;
  Shares shards_;
};

/// In rows, of the slices of `whole` that a partial move takes. Any other move takes all of it.
std::int64_t slice_height(const Launch& op, const TensorSpec& whole,
                          std::optional<std::int64_t> num_slices,
                          std::optional<std::int64_t> slice_index);

/// An element of an input, by its row and column, and how many follow it there in order.
struct Source {
  const PlacedTensor* tensor = nullptr;
  std::int64_t row = 0;
  std::int64_t column = 0;
  std::int64_t length = 0;
};
/// Each core reads its own shard of the output together, from where `source_of` says.
void gather_shards(KernelSet& kernels,
                   const std::function<Source(std::int64_t row, std::int64_t column)>& source_of);

}  // namespace npe::detail::ops
