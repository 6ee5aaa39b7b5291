#pragma once

#include "ops/op.hpp"

namespace npe::detail::ops {

/// One way along a row of tiles, a block at a time.
struct Sweep {
  std::vector<const PlacedTensor*> read;  ///< With each block, of each row.
  std::vector<Pass> passes;               ///< Over each block. Their `tiles` are filled in.
  std::vector<Pass> after;                ///< Once for the row.
};

/// Kernels that share the rows of tiles, and sweep each several times. The last sweep writes.
struct RowSweeps {
  std::vector<Sweep> sweeps;
  std::vector<const PlacedTensor*> weights;  ///< One row, which is read once.
  std::int64_t constant_tiles = 1;           ///< That the reader clears.
  std::int64_t buffered_tiles = 0;           ///< How far the reader may run ahead.
  bool is_within_shards = false;
  bool has_even_blocks = false;   ///< They divide the row, and are never of 5 or 7 tiles.
  std::int64_t filled_tiles = 0;  ///< Constants whose every element is stored.
  std::int64_t stretch_tiles =
      0;  ///< If given, each pass goes over so many before the next begins.

  void lower(KernelSet& kernels) const;
};

/// Reads some tiles of a weight. One that is row-major comes as a line for each half of a tile.
void read_weight(KernelSet& kernels, DataKernel& kernel, const PlacedTensor& weight,
                 std::int64_t first, std::int64_t count);

/// A row's compute config is what it prints, and not today's default.
void keep_reported_precision(ReportedCall& call);
/// Throws InputError for a type that these kernels do not take.
void check_row_type(const Launch& op);

}  // namespace npe::detail::ops
