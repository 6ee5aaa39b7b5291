#include "tensor/document.hpp"

#include "support/json_fields.hpp"

namespace npe::detail::tensor {

CoreRange read_core_range(const JsonNode& node) {
  std::vector<int> at;
  for (const JsonNode& item : node.items()) at.push_back(item.small_integer(0, kWidestGrid - 1));
  if (at.size() != 4 || at[0] > at[2] || at[1] > at[3])
    node.fail("expected [x0, y0, x1, y1], with the first corner before the last");
  return {{at[0], at[1]}, {at[2], at[3]}};
}

MemoryConfig read_memory(const JsonNode& node) {
  node.allow_only({"buffer", "layout", "grid", "core_ranges", "shard_shape", "orientation"});
  MemoryConfig memory;
  if (const auto layout = node.find("layout")) read_value(*layout, memory.sharding);
  const bool is_sharded = memory.sharding != Sharding::interleaved;
  const auto buffer = node.find("buffer");
  memory.is_l1 = buffer ? buffer->choice({"dram", "l1"}) == 1 : is_sharded;
  if (const auto shard = node.find("shard_shape")) {
    if (!is_sharded) shard->fail("an interleaved tensor has no shards; give a 'layout'");
    const std::vector<JsonNode> sides = shard->items();
    if (sides.size() != 2) shard->fail("expected a list of two numbers");
    memory.shard_height = sides[0].integer(1, INT32_MAX);
    memory.shard_width = sides[1].integer(1, INT32_MAX);
  }
  if (!is_sharded) return memory;
  std::ranges::transform(node.items_at("core_ranges"), std::back_inserter(memory.cores),
                         read_core_range);
  if (const auto grid = node.find("grid"); grid && memory.cores.empty()) {
    Core size;
    read_value(*grid, size);
    memory.use_grid(size);
  }
  if (const auto orientation = node.find("orientation"))
    memory.by_columns = orientation->choice({"row_major", "col_major"}) == 1;
  return memory;
}

TensorSpec read_spec(const JsonNode& node, bool may_be_on_host) {
  TensorSpec spec;
  read_value(node.at("shape"), spec.shape);
  if (const auto type = node.find("dtype")) read_value(*type, spec.type);
  if (const auto layout = node.find("layout"))
    spec.is_tiled = layout->choice({"tile", "row_major"}) == 0;
  const auto memory = node.find("memory");
  const auto buffer = memory ? memory->find("buffer") : std::nullopt;
  if (memory && !(may_be_on_host && buffer && buffer->text() == "host"))
    spec.memory = read_memory(*memory);
  return spec;
}

Json memory_document(const MemoryConfig& memory) {
  Json document{{"buffer", memory.is_l1 ? "l1" : "dram"}, {"layout", name_of(memory.sharding)}};
  if (memory.sharding == Sharding::interleaved) return document;
  if (memory.cores.size() == 1 && memory.cores[0].first == Core{}) {
    document["grid"] = json_of(memory.cores[0].size());
  } else {
    for (const auto& [first, last] : memory.cores)
      document["core_ranges"].push_back({first.column, first.row, last.column, last.row});
  }
  if (memory.shard_height > 0) document["shard_shape"] = {memory.shard_height, memory.shard_width};
  document["orientation"] = memory.by_columns ? "col_major" : "row_major";
  return document;
}

Json spec_document(const TensorSpec& spec) {
  return {{"shape", spec.shape},
          {"dtype", name_of(spec.type)},
          {"layout", spec.is_tiled ? "tile" : "row_major"},
          {"memory", memory_document(spec.memory)}};
}

}  // namespace npe::detail::tensor
