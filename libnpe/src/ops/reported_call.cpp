#include "ops/reported_call.hpp"

namespace npe::detail::ops {
namespace {

// Equal shards on that many cores, in as many rows of the grid as they can use.
void spread_shards(TensorSpec& spec, std::int64_t cores, Core grid) {
  if (!spec.lacks_shards()) return;
  const auto [height, width] = extent_of(spec);
  const auto used = [](std::int64_t length, std::int64_t parts) {
    return divide_up(length, divide_up(length, parts));
  };
  const auto rank = [&, height = height, width = width](Core split) {
    const std::int64_t taken = used(height, split.row) * used(width, split.column);
    return std::tuple(std::abs(taken - cores), area(split), -split.row);
  };
  const bool in_blocks = spec.memory.sharding == Sharding::block;
  Core split{1, 1};
  if (!in_blocks)
    (spec.memory.sharding == Sharding::height ? split.row : split.column) = static_cast<int>(cores);
  for (std::int64_t i = 0; in_blocks && i < area(grid); ++i) {
    const Core last = core_in(grid, i);
    split = std::ranges::min(split, {last.column + 1, last.row + 1}, {}, rank);
  }
  const Core wrapped{std::min(static_cast<int>(cores), grid.column),
                     static_cast<int>(divide_up(cores, grid.column))};
  spec.memory.use_grid(in_blocks ? split : wrapped);
  spec.memory.shard_height = divide_up(height, split.row) * spec.page_height();
  spec.memory.shard_width = divide_up(width, split.column) * spec.page_height();
}

}  // namespace

std::pair<std::int64_t, std::int64_t> extent_of(const TensorSpec& spec) {
  return {spec.page_rows(), spec.width() / spec.page_height()};
}

void take_shards(TensorSpec& spec, const std::optional<MemoryConfig>& memory,
                 std::optional<std::int64_t> count) {
  if (!spec.lacks_shards() || !memory || memory->sharding != spec.memory.sharding) return;
  TensorSpec tried{spec.shape, spec.type, spec.is_tiled, *memory};
  tried.memory.is_l1 = spec.memory.is_l1;
  if (tried.has_valid_shards() && (!count || count == tried.shard_rows() * tried.shard_columns()))
    spec = std::move(tried);
}

bool ReportedCall::runs(std::string_view part) const {
  const auto has_it = [&](std::string_view name) { return name.find(part) != std::string::npos; };
  return has_it(factory) || std::ranges::any_of(compute_kernels, has_it) ||
         std::ranges::any_of(data_kernels, has_it);
}

void ReportedCall::keep_all_outputs() {
  op.outputs.clear();
  for (const TensorSpec& one : outputs) op.outputs.push_back({one.type, one.memory});
}

std::int64_t ReportedCall::changed_dim() const {
  const Shape& before = op.inputs[0].shape;
  return std::min<std::int64_t>(std::ranges::mismatch(before, output.shape).in1 - before.begin(),
                                3);
}

bool ReportedCall::ends_with_output() const {
  const TensorSpec& last = op.inputs.back();
  return op.inputs.size() > 1 && last.shape == output.shape && last.type == output.type &&
         last.is_tiled == output.is_tiled && last.memory.is_l1 == output.memory.is_l1 &&
         last.memory.sharding == output.memory.sharding;
}

void ReportedCall::guess_shards(int dram_banks) {
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    TensorSpec& input = op.inputs[i];
    if (!changes_shards && extent_of(input) == extent_of(output)) take_shards(input, output.memory);
    take_shards(input, inherited[i], changes_shards ? std::nullopt : std::optional(cores));
    if (!input.memory.is_l1 && dram_banks > 0) spread_shards(input, dram_banks, {dram_banks, 1});
    spread_shards(input, changes_shards ? area(grid) : cores, grid);
  }
  if (extent_of(output) == extent_of(op.inputs[0])) take_shards(output, op.inputs[0].memory);
  if (!chooses_output_shards) spread_shards(output, cores, grid);
}

}  // namespace npe::detail::ops
