#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "ops/tensor.hpp"

namespace npe::detail::ops {

/// Functions that ttnn builds in the same way, and that so share a model.
enum class Family : std::uint8_t {
  matmul,
  unary,
  binary,
  typecast,
  copy,
  permute,
  slice,
  concat,
  tilize,
  untilize,
  to_sharded,
  to_interleaved,
  reshard,
  norm,
  softmax,
  all_gather,
  reduce_scatter
};

/// Each step takes the matrix engine one more pass.
enum class Fidelity : std::uint8_t { lofi, hifi2, hifi3, hifi4 };

/// How much work a function is for the vector engine.
enum class VectorWork : std::uint8_t { simple, transcendental, compound };

/// Where earlier releases' kernels differ. docs/ops.md describes each.
enum class OlderKernel : std::uint8_t {
  barrier_per_write,
  barrier_per_page,
  filled_broadcast,
  untilize_by_rows,
  slow_untilize
};

enum class MatmulKind : std::uint8_t { two_d, one_d, reuse, dram_sharded, minimal };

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
};

/// The chips that take part in a collective.
struct Cluster {
  int devices = 1;
  int links = 1;
  int workers = 1;  ///< For each link and direction.
  bool is_ring = false;
};

/// A ttnn call, checked, and with all that ttnn would choose filled in.
struct Op {
  std::string function;
  Family family = Family::copy;
  device::Device device;
  Core grid;  ///< The cores that ttnn may use.
  std::vector<Tensor> inputs;
  Tensor output;

  Fidelity fidelity = Fidelity::hifi4;
  bool fp32_dest_acc = false;
  bool packer_l1_acc = false;
  bool approximates = false;
  std::vector<VectorWork> vector_work;  ///< On each tile of the output.
  bool has_unmeasured_function = false;

  MatmulConfig config;
  std::size_t dim = 0;
  std::vector<std::size_t> order;  ///< The input's dimension behind each of the output's.
  Shape start;
  Cluster cluster;
  std::set<OlderKernel> older_kernels;
  bool extrapolates = true;
  std::string beyond_device;  ///< What the op needs and its device lacks.

  /// How many tiles the engine's registers hold at once.
  std::int64_t register_tiles() const { return fp32_dest_acc ? 4 : 8; }
  bool uses(OlderKernel kernel) const { return older_kernels.contains(kernel); }
};

}  // namespace npe::detail::ops
