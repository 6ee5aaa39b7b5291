#include "tensor/placement.hpp"

#include <numeric>
#include <random>

#include "support/arithmetic.hpp"

namespace npe::detail::tensor {

Core usual_compute_grid(const device::Device& device) {
  Core grid{static_cast<int>(device.worker_columns().size()),
            static_cast<int>(device.worker_rows().size())};
  if (device.constants.ethernet_dispatch > 0) return grid;
  int& longer = grid.column > grid.row ? grid.column : grid.row;
  longer = std::max(1, longer - 1);
  return grid;
}

void drop_idle_cores(TensorSpec& spec) {
  if (!spec.is_in_shards_of_l1() || !spec.has_valid_shards()) return;
  MemoryConfig& memory = spec.memory;
  const Core last = spec.shard_core(spec.shard_rows() - 1, spec.shard_columns() - 1);
  if (memory.sharding == Sharding::block) {
    memory.cores = {{memory.bounds().first, last}};
    return;
  }
  std::int64_t left = spec.shard_rows() * spec.shard_columns();
  auto range = memory.cores.begin();
  for (; left > area(range->size()); ++range) left -= area(range->size());
  // The last range keeps its full lines, and a part of one more.
  CoreRange full = *range;
  memory.cores.erase(range, memory.cores.end());
  int Core::* const across = memory.by_columns ? &Core::column : &Core::row;
  int Core::* const along = memory.by_columns ? &Core::row : &Core::column;
  CoreRange part{full.first, last};
  if (last.*along < full.last.*along && last.*across > full.first.*across) {
    full.last.*across = last.*across - 1;
    part.first.*across = last.*across;
    memory.cores.push_back(full);
  }
  memory.cores.push_back(part);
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
  constexpr std::int64_t kPageAlignmentBytes = 32;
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

}  // namespace npe::detail::tensor
