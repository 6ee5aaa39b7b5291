#include "ops/tensor.hpp"

#include <fmt/format.h>

#include <array>
#include <functional>
#include <numeric>
#include <random>

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kPageAlignmentBytes = 32;

}  // namespace

Core core_in(Core grid, std::int64_t index, bool by_columns) {
  const auto number = static_cast<int>(index);
  return by_columns ? Core{number / grid.row, number % grid.row}
                    : Core{number % grid.column, number / grid.column};
}

// The block floats have 64 bytes of shared exponents.
std::int64_t tile_bytes(DataType type) {
  constexpr std::array kBytes{2048, 1088, 576, 4096, 4096, 4096, 2048, 1024};
  return kBytes[static_cast<std::size_t>(type)];
}

std::int64_t Tensor::batches() const {
  std::int64_t count = 1;
  for (std::size_t dim = 2; dim < shape.size(); ++dim) count *= side(dim);
  return count;
}

std::int64_t Tensor::page_width() const {
  if (is_tiled) return kTileSide;
  return is_sharded() ? memory.shard_width : width();
}

Shape Tensor::page_shape() const {
  Shape pages = shape;
  pages.back() = page_columns();
  if (pages.size() > 1) pages[pages.size() - 2] = batch_height() / page_height();
  return pages;
}

Core Tensor::shard_core(std::int64_t row, std::int64_t column) const {
  if (memory.sharding != Sharding::block)
    return core_in(memory.grid, row + column, memory.by_columns);
  const Core core{static_cast<int>(column), static_cast<int>(row)};
  return memory.by_columns ? Core{core.row, core.column} : core;
}

void Tensor::shard_evenly() {
  std::int64_t rows = memory.by_columns ? memory.grid.column : memory.grid.row;
  if (memory.sharding != Sharding::block)
    rows = memory.sharding == Sharding::height ? area(memory.grid) : 1;
  memory.shard_height = round_up(divide_up(height(), rows), page_height());
  memory.shard_width = round_up(divide_up(width(), area(memory.grid) / rows), page_height());
}

void Tensor::check() const {
  if (!is_tiled && is_block_float(type))
    throw InputError("bfloat8_b and bfloat4_b exist only in the tile layout");
  if (!is_sharded()) return;
  const std::string shard = fmt::format("{} x {}", memory.shard_height, memory.shard_width);
  if (memory.shard_height % page_height() != 0 || memory.shard_width % page_height() != 0)
    throw InputError(fmt::format("a shard of {} is not made of whole 32 x 32 tiles", shard));
  const Core last = shard_core(shard_rows() - 1, shard_columns() - 1);
  if (last.column < memory.grid.column && last.row < memory.grid.row &&
      (memory.sharding != Sharding::height || shard_columns() == 1) &&
      (memory.sharding != Sharding::width || shard_rows() == 1))
    return;
  throw InputError(fmt::format("shards of {} on {} x {} cores do not cover the tensor's {} x {}",
                               shard, memory.grid.column, memory.grid.row, height(), width()));
}

std::int64_t Tensor::l1_bytes(std::int64_t l1_banks) const {
  if (!memory.is_l1) return 0;
  return page_bytes() *
         (is_sharded() ? shard_page_rows() * shard_page_columns() : divide_up(pages(), l1_banks));
}

// The order is that of libstdc++'s shuffle, with which tt-metal's releases are built.
std::vector<Core> l1_banks_of(Core grid) {
  std::vector<std::size_t> bank_of_core(area(grid));
  std::iota(bank_of_core.begin(), bank_of_core.end(), 0);
  std::minstd_rand0 random(0);  // NOLINT(bugprone-random-generator-seed): tt-metal's seed.
  std::shuffle(bank_of_core.begin(), bank_of_core.end(), random);  // NOLINT(modernize-use-ranges)
  std::vector<Core> banks(bank_of_core.size());
  for (std::int64_t i = 0; i < area(grid); ++i) banks[bank_of_core[i]] = core_in(grid, i);
  return banks;
}

Place PlacedTensor::place(std::int64_t page, std::int64_t offset_bytes) const {
  Buffer buffer{round_up(page_bytes(), kPageAlignmentBytes), 1,
                dram_address + static_cast<std::uint32_t>(offset_bytes)};
  if (!is_sharded())
    return memory.is_l1 ? Place(l1_banks[page % std::ssize(l1_banks)]) : Page{buffer, page};

  const std::int64_t row = page / page_columns();
  const std::int64_t column = page % page_columns();
  const std::int64_t rows = shard_page_rows();
  const std::int64_t columns = shard_page_columns();
  if (memory.is_l1) return shard_core(row / rows, column / columns);
  buffer.shard_pages = rows * columns;
  const std::int64_t shard = (row / rows * shard_columns()) + (column / columns);
  return Page{buffer, (shard * buffer.shard_pages) + (row % rows * columns) + (column % columns)};
}

}  // namespace npe::detail::ops
