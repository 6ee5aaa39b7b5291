// The memories that the search tries for the tensors of an op that has no list of its own.

#include "ops/layouts.hpp"

#include "ops/change.hpp"

namespace npe::detail::ops {
namespace {

// A higher tensor is better cut into blocks.
constexpr std::int64_t kMostRowsOfWidthShards = 8;
constexpr std::size_t kEvenWidthShardings = 4;
constexpr std::size_t kMostMovedInputs = 3;

MemoryConfig spread(TensorSpec spec, Sharding sharding, Core grid) {
  spec.memory = {true, sharding};
  spec.complete(grid);
  tensor::drop_idle_cores(spec);
  return spec.memory;
}

// Each shard holds whole matrices, as a product of two batched tensors needs them.
MemoryConfig by_batches(TensorSpec spec, Core grid) {
  const std::int64_t each = spec.batches() / divisors_of(spec.batches(), area(grid)).front();
  spec.memory = {true, Sharding::height, {}, each * spec.batch_height(), spec.width()};
  spec.complete(grid);
  tensor::drop_idle_cores(spec);
  return spec.memory;
}

std::vector<MemoryConfig> even_shardings(const TensorSpec& spec, Core grid) {
  std::vector<MemoryConfig> found;
  const std::int64_t rows = spec.page_rows();
  const std::int64_t columns = spec.page_columns();
  const auto most_of = [](std::int64_t tiles, int cores) {
    return static_cast<int>(divisors_of(tiles, cores).front());
  };
  if (rows > 1) found.push_back(spread(spec, Sharding::height, grid));
  if (spec.batches() > 1) found.push_back(by_batches(spec, grid));
  for (const Core blocks : {grid, Core{most_of(columns, grid.column), most_of(rows, grid.row)}}) {
    const MemoryConfig memory = spread(spec, Sharding::block, blocks);
    const Core cores = memory.bounds().size();
    if (std::min(cores.column, cores.row) > 1) found.push_back(memory);
  }
  if (rows > kMostRowsOfWidthShards || columns == 1) return found;
  found.push_back(spread(spec, Sharding::width, grid));
  const std::size_t most = found.size() + kEvenWidthShardings;
  for (const std::int64_t cores : divisors_of(columns, area(grid))) {
    const int across = most_of(cores, grid.column);
    if (cores > 1 && cores / across <= grid.row && found.size() < most)
      found.push_back(spread(spec, Sharding::width, {across, static_cast<int>(cores / across)}));
  }
  return found;
}

// Weights, indices and what is broadcast are too small to matter, or must stay where they are.
std::vector<std::size_t> large_inputs(const DeviceOp& op) {
  const Signature& signature = op.attributes->signature();
  const TensorSpec& first = op.inputs[0];
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    const TensorSpec& input = op.inputs[i];
    const bool is_large = 2 * input.height() * input.width() >= first.height() * first.width() &&
                          op.inputs[i].name != "weight" && op.inputs[i].name != "bias";
    if (i == 0 || (!signature.has_weights && is_large)) found.push_back(i);
  }
  return found;
}

// A few inputs each lie in DRAM or in L1 by themselves, and more of them all alike.
void add_interleaved(const DeviceOp& op, std::vector<Candidate>& found) {
  const bool is_free = op.attributes->signature().suits_shards;
  std::vector<std::size_t> moved = large_inputs(op);
  std::erase_if(moved, [&](std::size_t i) { return !is_free && op.inputs[i].is_sharded(); });
  std::vector<Change> changes(1);
  const auto vary = [&](const std::vector<std::string>& names) {
    std::vector<Change> more;
    for (Change change : changes) {
      for (const MemoryConfig& memory : interleavings()) {
        for (const std::string& name : names) change.memories[name] = memory_name(memory);
        more.push_back(change);
      }
    }
    changes = std::move(more);
  };
  std::vector<std::string> together;
  for (const std::size_t i : moved) {
    together.push_back(std::to_string(i));
    if (moved.size() <= kMostMovedInputs || i == moved.back()) vary(std::exchange(together, {}));
  }
  if (is_free || !op.output().is_sharded()) vary({"out"});
  for (Change& change : changes) found.push_back({std::move(change)});
}

// An elementwise op may also read or write an interleaved tensor beside its shards, and so convert
// on its way.
void add_sharded(const DeviceOp& op, const MemoryConfig& memory, std::vector<Candidate>& found) {
  Change alike{.memories = {{"out", memory_name(memory)}}};
  for (const std::size_t i : large_inputs(op)) {
    if (op.inputs[i].shape == op.output().shape)
      alike.memories[std::to_string(i)] = memory_name(memory);
  }
  if (!alike.memories.contains("0")) return;
  found.push_back({alike});
  if (op.attributes->signature().family != "eltwise") return;
  for (const auto& [name, text] : alike.memories) {
    for (const MemoryConfig& other : interleavings())
      found.emplace_back(Candidate{alike}).change.memories[name] = memory_name(other);
  }
}

}  // namespace

std::vector<MemoryConfig> shardings_of(const TensorSpec& spec, const Launch& op,
                                       const Freedom& freedom) {
  std::vector<MemoryConfig> found;
  if (!spec.is_tiled) return found;
  std::vector<MemoryConfig> all = even_shardings(spec, op.grid);
  all.insert(all.end(), freedom.offered.begin(), freedom.offered.end());
  all.push_back(spec.memory);
  for (const MemoryConfig& memory : all) {
    const TensorSpec there{spec.shape, spec.type, true, memory};
    if (there.is_in_shards_of_l1() && there.has_valid_shards() &&
        as_real(there.l1_bytes(1)) < op.device.constants.l1_op_bytes)
      add_once(found, memory);
  }
  return found;
}

std::vector<Candidate> Attributes::candidates(const DeviceOp& op, const Freedom& freedom) const {
  std::vector<Candidate> found;
  if (!freedom.moves_tensors || op.output().updated_input) return found;
  add_interleaved(op, found);
  if (!signature().suits_shards) return found;
  for (const MemoryConfig& memory : shardings_of(op.inputs[0], op, freedom)) {
    // A norm would count a shard's padding among the elements of a row.
    const bool is_even = op.inputs[0].side(0) % memory.shard_width == 0 &&
                         op.inputs[0].height() % memory.shard_height == 0;
    if (is_even || signature().family != "norm") add_sharded(op, memory, found);
  }
  return found;
}

}  // namespace npe::detail::ops
