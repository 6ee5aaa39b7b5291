#pragma once

#include <vector>

#include "ops/matmul/config.hpp"

namespace npe::detail::ops {

/// How the blocks of one operand reach the cores that all need them.
struct Feed {
  std::vector<Core> consumers;
  /// Those that fetch and multicast, each for an equal run of the inner dimension.
  std::vector<Core> senders;
  Core first;  ///< The corners of the multicast.
  Core last;
};

struct MatmulCore {
  Core core;
  bool computes = true;  ///< Or it only sends its shard of the first input.
  std::int64_t top = 0;  ///< Of its part of the output, in tiles.
  std::int64_t left = 0;
  std::int64_t first_round = 0;  ///< Rounds go through the blocks of that part, batch after batch.
  std::int64_t rounds = 0;
  std::array<std::size_t, 2> feeds{};  ///< Of each operand.
  Noc in0_noc = Noc::noc1;             ///< The other carries the second operand and the output.
};

/// Which core does what.
struct MatmulPlan {
  MatmulSize size;
  Block part;  ///< Of the output, which a core's rounds go through.
  Block block;
  std::vector<Feed> feeds;
  std::vector<MatmulCore> cores;
};

MatmulPlan plan_matmul(const Launch& op, const MatmulConfig& config);

void lower_minimal_matmul(KernelSet& kernels, const MatmulConfig& config);

/// How much longer the packers take for a tile if they add it to the one in L1.
double accumulating_cycles(DataType type, kernels::OpCosts& cost);

/// The compute kernel's time for one subblock of the output.
struct SubblockCycles {
  SubblockCycles(const Launch& op, const MatmulConfig& config, kernels::OpCosts& cost);

  double first = 0;  ///< By block of the inner dimension.
  double middle = 0;
  double last = 0;
  double finishing = 0;  ///< The pass that adds the bias, if there is one.
};

/// Beside the DRAM banks, ttnn pads a core's row of tiles if that gives fewer subblocks.
MatmulConfig with_padded_subblocks(const Launch& op, MatmulConfig config);

}  // namespace npe::detail::ops
