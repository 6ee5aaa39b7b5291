#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// The pages along one dimension of a tiled tensor. Each unit is one line of them.
struct Axis {
  Axis(const TensorSpec& tensor, std::size_t dim);

  std::int64_t page(std::int64_t unit, std::int64_t step) const {
    return (((unit / stride * length) + step) * stride) + (unit % stride);
  }

  std::int64_t length;
  std::int64_t stride;
  std::int64_t units;
};

// NOLINTBEGIN(readability-redundant-member-init): callers may then omit any field.
/// A reader, a compute kernel and a writer that take several steps for each unit, such as one for
/// each tile that goes into a sum. The units are the outer loop, and the steps the inner one.
struct Fold {
  using Stage =
      std::function<void(DataKernel&, const Share&, std::int64_t unit, std::int64_t step)>;

  std::int64_t steps = 1;
  Stage read;
  Stage write;  ///< Without one, the compute kernel packs into the output's shard.
  /// One pass that keeps its result in the registers through all the steps, or else those of each.
  std::optional<Pass> accumulation = {};
  std::vector<Pass> step_passes = {};
  std::vector<Pass> closing_passes = {};  ///< After a unit's last step.

  std::int64_t in_bytes = 0;  ///< Of a step, in the circular buffers.
  std::int64_t out_bytes = 0;
  std::int64_t constant_bytes = 0;  ///< Of a tile that the reader clears first.
  double filling_cycles = 0;        ///< For another that it fills itself.
  std::int64_t abreast = 1;         ///< Units that take each step together.
  std::int64_t batch = 1;           ///< Steps that are read for each barrier.
  std::int64_t depth = 2;           ///< Batches that the circular buffers hold.
  bool writes_each_step = false;

  void lower(KernelSet& kernels, const Shares& shares) const;
};
// NOLINTEND(readability-redundant-member-init)

/// The stages that read the pages along an axis, and that write a unit's page and wait for it.
Fold::Stage axis_reader(const PlacedTensor& tensor, const Axis& axis);
Fold::Stage unit_writer(const PlacedTensor& tensor);

}  // namespace npe::detail::ops
