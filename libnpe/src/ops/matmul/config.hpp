#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "ops/op.hpp"

namespace npe::detail::ops {

/// `multi_core` is ttnn's last resort, in which each core takes one tile of the output at a time.
enum class MatmulKind : std::uint8_t { two_d, one_d, reuse, dram_sharded, minimal, multi_core };
const std::vector<std::string_view>& names_of(MatmulKind any);

/// In tiles.
struct Block {
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::int64_t tiles() const { return height * width; }
  bool operator==(const Block&) const = default;
};

struct MatmulConfig {
  MatmulKind kind = MatmulKind::two_d;
  Core grid;
  std::int64_t in0_block_w = 1;
  Block per_core;
  Block out_block;
  Block out_subblock;
  bool mcast_in0 = false;
  bool transpose_mcast = false;
  bool fuse_batch = true;
  std::int64_t workers_per_bank = 1;  ///< Of a DRAM-sharded one.
  /// Whether each operand is stored transposed. The Launch has the shapes that multiply.
  std::array<bool, 2> transposes = {};

  /// Whether each core fetches both operands for itself.
  bool is_apart() const { return kind == MatmulKind::reuse || kind == MatmulKind::multi_core; }
};

/// A config as its caller gave it.
struct ProgramConfig {
  using Pair = std::array<std::int64_t, 2>;
  std::optional<MatmulKind> kind;
  std::optional<Core> grid;
  std::optional<std::int64_t> in0_block_w;
  std::optional<std::int64_t> per_core_m;
  std::optional<std::int64_t> per_core_n;
  std::optional<Pair> out_block;
  std::optional<Pair> out_subblock;
  bool mcast_in0 = false;
  bool transpose_mcast = false;
  std::optional<bool> fuse_batch = std::nullopt;
  std::optional<std::int64_t> workers_per_bank = std::nullopt;
  NPE_FIELDS(kind, grid, in0_block_w, per_core_m, per_core_n, out_block, out_subblock, mcast_in0,
             transpose_mcast, fuse_batch, workers_per_bank)

  static ProgramConfig of(const MatmulConfig& config);
  /// With what follows from it. Throws InputError where ttnn would refuse it.
  MatmulConfig completed(const Launch& op) const;
};

const std::vector<std::string_view>& matmul_config_keys();
/// Blocks that the change does not name are left open, to follow the sizes that they must divide.
ProgramConfig changed_config(const MatmulConfig& before, const Change& change);
/// The change that gives a matmul exactly this config.
Change change_to(const MatmulConfig& config);

/// A matmul's sizes in tiles. Batches that share their weights may count as more rows.
struct MatmulSize {
  MatmulSize(const Launch& op, bool fuses_batch);

  std::int64_t batches;
  std::int64_t m;
  std::int64_t k;
  std::int64_t n;
};

/// The largest that divides the block and fits the registers. A sharded output is written in
/// order, so there a subblock is `in_whole_rows`, or within one.
Block largest_subblock(Block block, const Launch& op, bool in_whole_rows);

/// The type in which partial sums wait between blocks of the inner dimension.
DataType partial_type(const Launch& op);

/// The bytes of L1 that a config's circular buffers take.
std::int64_t matmul_buffer_bytes(const Launch& op, const MatmulConfig& config);

/// Fills in what follows from a caller's config. Throws InputError where ttnn would refuse it.
void complete_matmul_config(const Launch& op, MatmulConfig& config);

/// ttnn accepts such a config, but its output is wrong (tt-metal's issues 54798 and 57359).
bool gives_wrong_values(const Launch& op, const MatmulConfig& config);

/// Throws InputError, which names the rule, where ttnn would refuse a complete config.
void check_matmul_rules(const DeviceOp& op, const MatmulConfig& config);
/// Otherwise ttnn runs them as ops of their own.
bool can_fuse_bias(const Launch& op, MatmulKind kind);
bool can_fuse_activations(std::span<const std::string> activations, MatmulKind kind);

/// Whether both operands and the output are interleaved there.
bool is_all_in_dram(const Launch& op);

/// What ttnn chooses for a call without a config.
MatmulConfig ttnn_matmul_config(const DeviceOp& op, std::optional<Core> core_grid, bool fuses_bias);

/// A sharded output's shards are what each core computes.
void shard_output_as_computed(Launch& op, const MatmulConfig& config);

/// For each layout of its tensors, the likeliest configs that ttnn takes and that fit in L1.
std::vector<Candidate> matmul_candidates(const DeviceOp& op, const MatmulConfig& own,
                                         const Freedom& freedom);

void lower_matmul(KernelSet& kernels, const MatmulConfig& config);

}  // namespace npe::detail::ops
