#include <fmt/format.h>

#include <array>

#include "npe/tensor.hpp"
#include "support/arithmetic.hpp"

namespace npe {
namespace {

using detail::area, detail::divide_up, detail::kWidestGrid;

constexpr std::int64_t kLongestSide = std::int64_t{1} << 31U;
constexpr double kMostElements = 1e12;
constexpr std::size_t kMostDimensions = 8;

void check_shape(const Shape& shape) {
  if (shape.empty() || shape.size() > kMostDimensions)
    throw InputError(fmt::format("a shape has 1 to {} dimensions", kMostDimensions));
  double elements = 1;
  for (const std::int64_t side : shape) {
    if (side < 1 || side > kLongestSide)
      throw InputError(fmt::format("a shape's sides are 1 to {}, not {}", kLongestSide, side));
    elements *= static_cast<double>(side);
  }
  if (elements > kMostElements) throw InputError("a tensor has at most 10^12 elements");
}

void check_cores(const std::vector<CoreRange>& ranges) {
  std::vector<bool> is_taken(ranges.size() > 1 ? kWidestGrid * kWidestGrid : 0);
  for (const auto& [first, last] : ranges) {
    if (std::min(first.column, first.row) < 0 || first.column > last.column ||
        first.row > last.row || std::max(last.column, last.row) >= kWidestGrid)
      throw InputError("a core range runs from its top left to its bottom right core, below 128");
    for (int row = first.row; row <= last.row && !is_taken.empty(); ++row) {
      for (int column = first.column; column <= last.column; ++column) {
        if (is_taken[(row * kWidestGrid) + column])
          throw InputError(fmt::format("core ({},{}) is in two core ranges", column, row));
        is_taken[(row * kWidestGrid) + column] = true;
      }
    }
  }
}

}  // namespace

// The block floats have 64 bytes of shared exponents.
std::int64_t tile_bytes(DataType type) {
  constexpr std::array kBytes{2048, 1088, 576, 4096, 4096, 4096, 2048, 1024};
  return kBytes[static_cast<std::size_t>(type)];
}

CoreRange MemoryConfig::bounds() const {
  CoreRange all = cores.empty() ? CoreRange{{}, {-1, -1}} : cores.front();
  for (const auto& [first, last] : cores) {
    all = {{std::min(all.first.column, first.column), std::min(all.first.row, first.row)},
           {std::max(all.last.column, last.column), std::max(all.last.row, last.row)}};
  }
  return all;
}

std::int64_t MemoryConfig::core_count() const {
  std::int64_t count = 0;
  for (const CoreRange& range : cores) count += area(range.size());
  return count;
}

std::int64_t TensorSpec::batches() const {
  std::int64_t count = 1;
  for (std::size_t dim = 2; dim < shape.size(); ++dim) count *= side(dim);
  return count;
}

std::int64_t TensorSpec::page_width() const {
  if (is_tiled) return kTileSide;
  return is_sharded() ? memory.shard_width : width();
}

std::int64_t TensorSpec::page_columns() const {
  return is_tiled ? width() / kTileSide : divide_up(width(), page_width());
}
std::int64_t TensorSpec::shard_rows() const { return divide_up(height(), memory.shard_height); }
std::int64_t TensorSpec::shard_columns() const { return divide_up(width(), memory.shard_width); }

Shape TensorSpec::page_shape() const {
  Shape pages = shape;
  pages.back() = page_columns();
  if (pages.size() > 1) pages[pages.size() - 2] = batch_height() / page_height();
  return pages;
}

// Shards fill one range after another, as in tt-metal. Blocks lie as they do in the tensor.
Core TensorSpec::shard_core(std::int64_t row, std::int64_t column) const {
  const auto from = [](Core first, Core offset) {
    return Core{first.column + offset.column, first.row + offset.row};
  };
  if (memory.sharding == Sharding::block) {
    const Core core{static_cast<int>(column), static_cast<int>(row)};
    return from(memory.bounds().first, memory.by_columns ? Core{core.row, core.column} : core);
  }
  std::int64_t index = row + column;
  auto range = memory.cores.begin();
  for (; range + 1 != memory.cores.end() && index >= area(range->size()); ++range)
    index -= area(range->size());
  return from(range->first, detail::core_in(range->size(), index, memory.by_columns));
}

bool TensorSpec::has_valid_shards() const {
  if (std::min(memory.shard_height, memory.shard_width) < 1 ||
      std::max(memory.shard_height, memory.shard_width) > kLongestSide ||
      memory.shard_height % page_height() != 0 || memory.shard_width % page_height() != 0)
    return false;
  if (memory.sharding != Sharding::block) {
    return (memory.sharding == Sharding::height ? shard_columns() : shard_rows()) == 1 &&
           std::max(shard_rows(), shard_columns()) <= memory.core_count();
  }
  const Core grid = memory.bounds().size();
  return area(grid) == memory.core_count() &&
         shard_rows() <= (memory.by_columns ? grid.column : grid.row) &&
         shard_columns() <= (memory.by_columns ? grid.row : grid.column);
}

std::int64_t TensorSpec::l1_bytes(std::int64_t l1_banks) const {
  if (!memory.is_l1) return 0;
  return page_bytes() *
         (is_sharded() ? shard_page_rows() * shard_page_columns() : divide_up(pages(), l1_banks));
}

void TensorSpec::shard_evenly() {
  const Core grid = memory.bounds().size();
  std::int64_t rows = memory.by_columns ? grid.column : grid.row;
  if (memory.sharding != Sharding::block)
    rows = memory.sharding == Sharding::height ? memory.core_count() : 1;
  memory.shard_height = padded(divide_up(height(), rows));
  memory.shard_width = padded(divide_up(width(), divide_up(memory.core_count(), rows)));
}

void TensorSpec::complete(Core grid) {
  if (is_sharded() && memory.cores.empty()) memory.use_grid(grid);
  check_shape(shape);
  check_cores(memory.cores);
  if (lacks_shards()) shard_evenly();
}

void TensorSpec::check() const {
  check_shape(shape);
  check_cores(memory.cores);
  if (!is_tiled && is_block_float(type))
    throw InputError("bfloat8_b and bfloat4_b exist only in the tile layout");
  if (!is_sharded() || lacks_shards() || memory.cores.empty() || has_valid_shards()) return;
  const std::string shard = fmt::format("{} x {}", memory.shard_height, memory.shard_width);
  if (memory.shard_height % page_height() != 0 || memory.shard_width % page_height() != 0)
    throw InputError(fmt::format("a shard of {} is not made of whole 32 x 32 tiles", shard));
  const Core grid = memory.bounds().size();
  const bool is_rectangle = area(grid) == memory.core_count();
  if (!is_rectangle && memory.sharding == Sharding::block)
    throw InputError("the cores of a block-sharded tensor must form a rectangle");
  throw InputError(fmt::format("shards of {} on {} cores do not cover the tensor's {} x {}", shard,
                               is_rectangle ? fmt::format("{} x {}", grid.column, grid.row)
                                            : std::to_string(memory.core_count()),
                               height(), width()));
}

}  // namespace npe
