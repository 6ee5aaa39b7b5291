#pragma once

#include "kernels/repeated_passes.hpp"
#include "ops/definition.hpp"

// What prefill and decode share. Both go through K and V a chunk at a time, and keep each row's
// largest score, the sum of its exponentials and its output, which each chunk rescales.
namespace npe::detail::ops {

/// ttnn's SDPAProgramConfig.
struct AttentionConfig {
  std::optional<Core> compute_with_storage_grid_size;
  std::optional<std::int64_t> q_chunk_size;
  std::optional<std::int64_t> k_chunk_size;
  std::optional<bool> exp_approx_mode;
  std::optional<std::int64_t> max_cores_per_head_batch;
  std::optional<std::int64_t> max_k_splits;
  std::optional<bool> segmented_accumulation;
  NPE_FIELDS(compute_with_storage_grid_size, q_chunk_size, k_chunk_size, exp_approx_mode,
             max_cores_per_head_batch, max_k_splits, segmented_accumulation)

  static std::optional<AttentionConfig> printed_in(const Printed& attributes);
  /// Takes the grid and the chunks of a what-if.
  static void change(const Change& change, std::optional<AttentionConfig>& config);
  /// Throws InputError for a value that ttnn would refuse, or that has no model.
  void check() const;
};

/// Sets ttnn's default compute config for attention.
void choose_attention_precision(DeviceOp& op);

/// A step of the loop, in tiles.
struct FlashStep {
  std::int64_t rows = 1;  ///< Of Q.
  std::int64_t keys = 1;
  std::int64_t depth = 1;  ///< A head's size.
  bool approximates = true;
  bool has_half_tiles = false;  ///< Its tiles of Q have only 16 rows.

  /// One whole pass after another.
  std::vector<Pass> passes(KernelSet& kernels, bool sums_rows) const;
  /// A few rows at a time, with the exponentials on the pack thread beside the next product.
  std::vector<Pass> streamed_passes(KernelSet& kernels) const;
  /// Brings the results so far to the new largest scores.
  std::vector<Pass> rescaling(KernelSet& kernels, bool is_streamed) const;
  std::vector<Pass> masking(DataType mask_type) const;
  /// Divides the output by the sums.
  std::vector<Pass> finishing(KernelSet& kernels) const;
  std::int64_t kept_tile_bytes() const { return has_half_tiles ? 1024 : 2048; }
};

/// Moves tiles with a barrier after so many that all cores together keep about 512 under way.
class PacedTiles {
 public:
  PacedTiles(DataKernel& kernel, bool reads, std::int64_t cores, std::int64_t tile_bytes);

  void move(const PlacedTensor& tensor, std::int64_t page, std::int64_t bytes = 0);
  void finish();

 private:
  DataKernel& kernel_;
  bool reads_;
  std::int64_t most_;
  std::int64_t under_way_ = 0;
};

/// A row of a small table of integers is read whole, padded as its memory aligns it.
std::int64_t aligned_row_bytes(const Launch& op, const TensorSpec& table);
void read_table_row(KernelSet& kernels, DataKernel& reader, const PlacedTensor& table,
                    std::int64_t row);

/// The first tile of a row of tiles of a cache. With a page table, its blocks may lie in any order;
/// one without values is taken to list them in order.
std::int64_t cache_page(const TensorSpec& cache, const kernels::Input* page_table,
                        std::int64_t user, std::int64_t head, std::int64_t tile_row);

/// Throws InputError unless the page table's values, if any, are blocks of the cache.
void check_page_table(const TensorSpec& cache, const kernels::Input& page_table);

/// Shards of one row of tiles each, on as many of the grid's cores.
MemoryConfig row_on_each_core(const TensorSpec& spec, Core grid);

}  // namespace npe::detail::ops
