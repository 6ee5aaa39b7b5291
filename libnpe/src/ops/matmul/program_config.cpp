// A config between its caller's form, a change's and the complete one.

#include "ops/change.hpp"
#include "ops/definition.hpp"
#include "ops/matmul/config.hpp"

namespace npe::detail::ops {
namespace {

constexpr std::int64_t kMostTiles = 1 << 20;

// Calls `visit` with the keys of a change that every kind has, and their fields.
template <class Config, class Visit>
void for_each_key(Config& config, const Visit& visit) {
  auto key = matmul_config_keys().begin();
  const auto visit_all = [&](auto&... field) { (visit(std::string(*key++), field), ...); };
  visit_all(config.grid.column, config.grid.row, config.in0_block_w, config.per_core.height,
            config.per_core.width, config.out_block.height, config.out_block.width,
            config.out_subblock.height, config.out_subblock.width, config.mcast_in0,
            config.transpose_mcast, config.fuse_batch);
}

std::int64_t tiles_at(std::string_view key, std::optional<std::int64_t> tiles) {
  if (tiles && *tiles >= 1 && *tiles <= kMostTiles) return *tiles;
  throw InputError(fmt::format("{} must be given, as 1 to {} tiles", key, kMostTiles));
}

Block block_at(std::string_view key, const std::optional<ProgramConfig::Pair>& sides) {
  const auto [height, width] = sides.value_or(ProgramConfig::Pair{});
  return {tiles_at(key, height), tiles_at(key, width)};
}

MatmulConfig changed_values(MatmulConfig config, const Change& change) {
  if (config.kind == MatmulKind::multi_core) config.kind = MatmulKind::reuse;
  if (const std::string kind = change.config_kind.value_or("auto"); kind != "auto")
    at_place("config_kind", [&] { config.kind = value_named<MatmulKind>(kind); });
  for_each_key(config, [&]<class Field>(const std::string& key, Field& field) {
    field = static_cast<Field>(config_value(change, key).value_or(field));
  });
  config.workers_per_bank =
      config.kind == MatmulKind::dram_sharded
          ? config_value(change, "workers_per_bank").value_or(config.workers_per_bank)
          : 1;
  return config;
}

}  // namespace

const std::vector<std::string_view>& names_of(MatmulKind /*any*/) {
  static const std::vector<std::string_view> kNames{"2d",           "1d",      "reuse",
                                                    "dram_sharded", "minimal", "multi_core"};
  return kNames;
}

const std::vector<std::string_view>& matmul_config_keys() {
  static const std::vector<std::string_view> kKeys{
      "grid_x",          "grid_y",      "in0_block_w",      "per_core_m",      "per_core_n",
      "out_block_h",     "out_block_w", "out_subblock_h",   "out_subblock_w",  "mcast_in0",
      "transpose_mcast", "fuse_batch",  "workers_per_bank", "fuses_activation"};
  return kKeys;
}

ProgramConfig ProgramConfig::of(const MatmulConfig& config) {
  return {config.kind,
          config.grid,
          config.in0_block_w,
          config.per_core.height,
          config.per_core.width,
          Pair{config.out_block.height, config.out_block.width},
          Pair{config.out_subblock.height, config.out_subblock.width},
          config.mcast_in0,
          config.transpose_mcast,
          config.fuse_batch,
          config.workers_per_bank > 1 ? std::optional(config.workers_per_bank) : std::nullopt};
}

MatmulConfig ProgramConfig::completed(const Launch& op) const {
  require(kind.has_value(), "kind must be given");
  MatmulConfig config{kind.value_or(MatmulKind{}),
                      grid.value_or(op.grid),
                      tiles_at("in0_block_w", in0_block_w),
                      {},
                      {},
                      {},
                      mcast_in0,
                      transpose_mcast,
                      fuse_batch.value_or(op.inputs[1].batches() == 1)};
  require(std::min(config.grid.column, config.grid.row) >= 1, "its grid has no cores");
  config.workers_per_bank = workers_per_bank.value_or(1);
  require(config.workers_per_bank >= 1 && config.workers_per_bank <= 4,
          "workers_per_bank is 1 to 4");
  const bool is_minimal = config.kind == MatmulKind::minimal;
  if (!is_minimal)
    config.per_core = {tiles_at("per_core_m", per_core_m), tiles_at("per_core_n", per_core_n)};
  config.out_block = out_block || is_minimal ? block_at("out_block", out_block) : config.per_core;
  config.out_subblock = out_subblock
                            ? block_at("out_subblock", out_subblock)
                            : largest_subblock(config.out_block, op, op.output().is_sharded());
  complete_matmul_config(op, config);
  return config;
}

ProgramConfig changed_config(const MatmulConfig& before, const Change& change) {
  ProgramConfig config = ProgramConfig::of(changed_values(before, change));
  const auto names = [&](std::string_view start) {
    return std::ranges::any_of(change.config, [&](const auto& entry) {
      return lower_case(entry.first).starts_with(start);
    });
  };
  if (config.kind == MatmulKind::minimal && names("per_core") && !names("out_block")) {
    throw InputError(
        "minimal_matmul has no per_core_m or per_core_n, since its grid sets them; change grid_x, "
        "grid_y, out_block_h or out_block_w");
  }
  if (names("per_core") && !names("out_block")) config.out_block.reset();
  if ((names("per_core") || names("out_block")) && !names("out_subblock"))
    config.out_subblock.reset();
  return config;
}

Change change_to(const MatmulConfig& config) {
  Change change{.config_kind = std::string(name_of(config.kind))};
  for_each_key(config, [&](const std::string& key, auto value) {
    change.config[key] = static_cast<double>(value);
  });
  if (config.kind == MatmulKind::dram_sharded)
    change.config["workers_per_bank"] = as_real(config.workers_per_bank);
  return change;
}

}  // namespace npe::detail::ops
