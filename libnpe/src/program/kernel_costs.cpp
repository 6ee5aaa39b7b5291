#include "program/kernel_costs.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/json_node.hpp"

namespace npe::detail::program {
namespace {

// A stored file lacks the costs of the ops that got a model after it was written.
void upgrade(KernelCosts& costs, const std::string& arch) {
  // Version 1 gave these for a tile of bfloat16, and for a phase of a product.
  for (const auto& [before, now, share] :
       {std::tuple("op.unpack.bfloat16", "op.unpack.kib", 0.5),
        std::tuple("op.pack.bfloat16", "op.pack.kib", 0.5),
        std::tuple("op.matmul.pass", "op.math.instruction", 1.0 / 16),
        std::tuple("op.tile", "op.block", 1.0)}) {
    if (const auto old = costs.cycles.extract(before))
      costs.cycles.emplace(now, share * old.mapped());
  }
  if (const auto unpack = costs.cycles.find("op.unpack.kib"); unpack != costs.cycles.end())
    costs.cycles.emplace("op.unpack.operand_kib", unpack->second);
  for (const auto& cost : load_kernel_costs(arch, std::nullopt).cycles) {
    if (cost.first.starts_with("op.")) costs.cycles.insert(cost);
  }
}

}  // namespace

std::string builtin_kernel_costs(const std::string& arch) {
  const auto files = embedded_kernel_costs();
  const auto found = std::ranges::find(files, arch, &device::EmbeddedFile::name);
  return found == files.end() ? R"({"format": "npe-kernel-costs", "version": 2, "constants": {}})"
                              : std::string(found->text);
}

KernelCosts load_kernel_costs(const std::string& arch,
                              const std::optional<std::filesystem::path>& file) {
  const std::string origin = file ? file->filename().string() : arch;
  const Json document = file ? read_json(*file) : parse_json(builtin_kernel_costs(arch), origin);
  const JsonNode root(document, origin);
  root.expect_format("npe-kernel-costs", 2);
  root.allow_only({"format", "version", "notes", "full_grid", "harvested_rows", "harvested_columns",
                   "harvested_dram_channels", "constants"});
  const auto indices = [&](std::string_view key) {
    std::vector<int> list;
    for (const JsonNode& item : root.items_at(key))
      list.push_back(item.small_integer(0, INT16_MAX));
    return list;
  };
  KernelCosts costs{{},
                    {},
                    indices("harvested_rows"),
                    indices("harvested_columns"),
                    indices("harvested_dram_channels")};
  if (const auto grid = root.find("full_grid")) {
    const Coord size = grid->coord(INT16_MAX, INT16_MAX);
    costs.full_grid = {size.x, size.y};
  }
  for (const auto& [name, entry] : root.at("constants").members()) {
    costs.cycles[name] = (entry.is_object() ? entry.at("value") : entry).number(0, 1e6);
  }
  if (file) upgrade(costs, arch);
  return costs;
}

device::Device as_measured(device::Device device, const KernelCosts& costs) {
  device.harvested_rows = costs.harvested_rows;
  device.harvested_columns = costs.harvested_columns;
  device.harvested_dram_channels = costs.harvested_dram_channels;
  return device;
}

}  // namespace npe::detail::program
