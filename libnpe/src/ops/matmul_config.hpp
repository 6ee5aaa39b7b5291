#pragma once

#include <optional>
#include <vector>

#include "ops/op.hpp"

namespace npe::detail::ops {

/// A matmul's sizes in tiles. Batches that share their weights may count as more rows.
struct MatmulSize {
  MatmulSize(const Op& op, bool fuses_batch);

  std::int64_t batches;
  std::int64_t m;
  std::int64_t k;
  std::int64_t n;
};

/// From the largest down, and none above `most`.
std::vector<std::int64_t> divisors_of(std::int64_t number, std::int64_t most = INT32_MAX);

/// The largest that divides the block and fits the registers. A sharded output is written in
/// order, so there a subblock is `in_whole_rows`, or within one.
Block largest_subblock(Block block, const Op& op, bool in_whole_rows);

/// The type in which partial sums wait between blocks of the inner dimension.
DataType partial_type(const Op& op);

/// The bytes of L1 that a config's circular buffers take.
std::int64_t matmul_buffer_bytes(const Op& op, const MatmulConfig& config);

/// Fills in what follows from a caller's config. Throws InputError where ttnn would refuse it.
void complete_matmul_config(const Op& op, MatmulConfig& config);

/// ttnn accepts such a config, but its output is wrong (tt-metal's issues 54798 and 57359).
bool gives_wrong_values(const Op& op, const MatmulConfig& config);

/// What ttnn chooses for a call without a config.
MatmulConfig ttnn_matmul_config(const Op& op, std::optional<Core> core_grid);

/// A sharded output's shards are what each core computes.
void shard_output_as_computed(Op& op);

}  // namespace npe::detail::ops
