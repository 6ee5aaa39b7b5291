#include "kernels/work_split.hpp"

#include "support/arithmetic.hpp"

namespace npe::detail::kernels {

Shares split_evenly(std::int64_t units, Core grid, CoreOrder order) {
  const std::int64_t cores = std::min(units, area(grid));
  Shares shares;
  for (std::int64_t i = 0, first = 0; i < cores; first += shares[i++].count) {
    shares.push_back({core_in(grid, i, order == CoreOrder::by_columns), first,
                      (units / cores) + (i < units % cores ? 1 : 0)});
  }
  return shares;
}

Shares split_into_blocks(std::int64_t units, Core grid, CoreOrder order) {
  const std::int64_t count = divide_up(units, area(grid));
  Shares shares;
  for (std::int64_t first = 0; first < units; first += count) {
    shares.push_back({core_in(grid, first / count, order == CoreOrder::by_columns), first,
                      std::min(count, units - first)});
  }
  return shares;
}

Shares split_by_shards(const TensorSpec& tensor) {
  const std::int64_t rows = tensor.shard_page_rows();
  const std::int64_t columns = tensor.shard_page_columns();
  Shares shares;
  for (std::int64_t row = 0; row < tensor.shard_rows(); ++row) {
    for (std::int64_t column = 0; column < tensor.shard_columns(); ++column) {
      const std::int64_t width = std::min(columns, tensor.page_columns() - (column * columns));
      shares.push_back({tensor.shard_core(row, column),
                        (row * rows * tensor.page_columns()) + (column * columns),
                        std::min(rows, tensor.page_rows() - (row * rows)) * width, width,
                        tensor.page_columns()});
    }
  }
  return shares;
}

std::int64_t largest_count(const Shares& shares) {
  return std::ranges::max(shares, {}, &Share::count).count;
}

}  // namespace npe::detail::kernels
