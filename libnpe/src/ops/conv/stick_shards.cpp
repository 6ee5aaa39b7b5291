#include "ops/conv/stick_shards.hpp"

#include <numeric>

#include "ops/change.hpp"
#include "ops/definition.hpp"

namespace npe::detail::ops {

std::int64_t stick_cores(const MemoryConfig& memory) {
  const Core size = memory.bounds().size();
  if (memory.sharding == Sharding::block) return memory.by_columns ? size.column : size.row;
  return memory.sharding == Sharding::height ? memory.core_count() : 1;
}

std::int64_t channel_cores(const MemoryConfig& memory) {
  return memory.core_count() / stick_cores(memory);
}

std::int64_t busy_cores(std::int64_t units, std::int64_t most, std::int64_t step) {
  std::int64_t cores = most;
  while (cores > 1 && round_up(units, cores * step) / cores * (cores - 1) >= units) --cores;
  return cores;
}

MemoryConfig on_cores(Sharding sharding, std::int64_t for_sticks, std::int64_t for_channels,
                      Core grid, bool by_columns) {
  MemoryConfig memory{.is_l1 = true, .sharding = sharding};
  if (sharding == Sharding::block) {
    const Core size{static_cast<int>(for_channels), static_cast<int>(for_sticks)};
    memory.use_grid(by_columns ? Core{size.row, size.column} : size);
    memory.by_columns = by_columns;
    return memory;
  }
  const Core end = core_in(grid, for_sticks * for_channels);
  if (end.row > 0) memory.use_grid({grid.column, end.row});
  if (end.column > 0) memory.cores.push_back({{0, end.row}, {end.column - 1, end.row}});
  return memory;
}

MemoryConfig CoreRequest::cores() const {
  const std::int64_t steps = divide_up(output_sticks, stick_step);
  if (sharding == Sharding::height)
    return on_cores(sharding, busy_cores(steps, area(grid), block_steps), 1, grid);
  const auto across = [&](std::int64_t units, std::int64_t also_even, std::int64_t most) {
    return pads_channels ? busy_cores(units, most)
                         : divisors_of(std::gcd(units, also_even), most).front();
  };
  if (sharding == Sharding::width)
    return on_cores(sharding, 1, across(divide_up(in_channels, channel_step), 0, area(grid)), grid);
  const Core most = by_columns ? Core{grid.row, grid.column} : grid;
  return on_cores(sharding, busy_cores(steps, most.row, block_steps),
                  across(divide_up(in_channels, in_channel_step),
                         divide_up(out_channels, channel_step), most.column),
                  grid, by_columns);
}

MemoryConfig with_shards(MemoryConfig cores, std::int64_t sticks, std::int64_t channels,
                         std::int64_t stick_step, std::int64_t channel_step) {
  cores.shard_height = round_up(divide_up(sticks, stick_cores(cores)), stick_step);
  cores.shard_width = round_up(divide_up(channels, channel_cores(cores)), channel_step);
  return cores;
}

std::int64_t outputs_per_core(const SlidingWindow& window, const MemoryConfig& memory,
                              bool in_tiles) {
  return round_up(divide_up(window.output_sticks(), stick_cores(memory)), in_tiles ? kTileSide : 1);
}

TensorSpec haloed(const TensorSpec& input, const SlidingWindow& window, bool for_tiles) {
  const bool keeps_type = input.type == DataType::float32 || input.type == DataType::uint16;
  TensorSpec output{{}, keeps_type ? input.type : DataType::bfloat16, false, input.memory};
  const std::int64_t cores = stick_cores(input.memory);
  const std::int64_t outputs = outputs_per_core(window, input.memory, for_tiles);
  std::int64_t& height = output.memory.shard_height = 1;
  for (std::int64_t core = 0; core < cores; ++core)
    height = std::max(height, window.sticks_under({core * outputs, outputs}).count);
  output.shape = {1, 1, cores * height,
                  input.is_tiled ? input.width() : round_up(input.width(), input.page_width())};
  return output;
}

void take_window_cores(ReportedCall& call, const Printed& config, bool by_columns,
                       std::int64_t shard_height) {
  TensorSpec& input = call.op.inputs[0];
  if (!input.lacks_shards()) return;
  const std::vector<Core> corners = config["core_range_set_"].cores();
  require(corners.size() >= 2, "its sliding window names no cores");
  MemoryConfig memory{.is_l1 = true, .sharding = input.memory.sharding, .by_columns = by_columns};
  for (std::size_t i = 1; i < corners.size(); i += 2)
    memory.cores.push_back({corners[i - 1], corners[i]});
  TensorSpec{{1}, DataType::bfloat16, false, {.cores = memory.cores}}.check();
  input.memory = with_shards(memory, input.height(), input.width(), input.page_height(),
                             input.is_tiled ? kTileSide : kAlignedChannels);
  if (shard_height > 0) input.memory.shard_height = shard_height;
}

std::optional<CoreRequest> changed_cores(const Change& change, const DeviceOp& before,
                                         const SlidingWindow& window, std::int64_t channels) {
  const MemoryConfig& old = before.inputs[0].memory;
  const auto names = [&](std::string_view name) {
    return std::ranges::count(change.tensors, name) > 0;
  };
  const bool names_shards = names("0") || names("input_tensor") || names("out");
  if (change.memory && (names_shards || (change.tensors.empty() && !is_sharding(change)))) {
    throw InputError(
        fmt::format("{} needs its input and its output sharded alike in L1", before.function));
  }
  const bool reshards = is_sharding(change) && change.tensors.empty();
  if (!change.core_grid && !reshards) return std::nullopt;
  const Core grid = change.core_grid ? Core{change.core_grid->x, change.core_grid->y} : before.grid;
  return CoreRequest{
      .sharding = reshards ? memory_named(change.memory.value_or("")).sharding : old.sharding,
      .grid = grid,
      .output_sticks = window.output_sticks(),
      .in_channels = channels,
      .out_channels = channels,
      .by_columns = old.by_columns};
}

std::vector<Candidate> other_shardings(const DeviceOp& op, const Freedom& freedom) {
  std::vector<Candidate> found;
  if (!freedom.is_alone || !freedom.moves_tensors) return found;
  for (const std::string_view name : {"height", "block", "width"}) {
    if (memory_named(name).sharding != op.inputs[0].memory.sharding)
      found.push_back({{.memory = std::string(name)}});
  }
  return found;
}

void require_room(const Launch& op, double bytes) {
  const double room = op.device.constants.l1_op_bytes;
  if (bytes <= 2 * room) return;
  throw InputError(fmt::format("the op needs {:.0f} bytes of a core's L1, and {} has {:.0f}", bytes,
                               op.device.name, room));
}

}  // namespace npe::detail::ops
