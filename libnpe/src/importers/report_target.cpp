#include "importers/report_target.hpp"

#include <cmath>

#include "kernels/target.hpp"
#include "ops/printed.hpp"
#include "support/arithmetic.hpp"
#include "support/text.hpp"

namespace npe::detail::importers {
namespace {

constexpr int kWormholeColumns = 8;
constexpr int kFullRows = 10;  // Of an unharvested Wormhole, and of any Blackhole.
// A P100 has 12 columns of workers, of which one dispatches.
constexpr int kMostP100Cores = 11 * kFullRows;
constexpr std::int64_t kP100Banks = 7;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::optional<Core> worker_grid_of(const CallCells& cells, std::int64_t count) {
  const std::size_t start = cells.attributes.find("'worker_grid'");
  if (start == std::string::npos) return std::nullopt;
  const auto corners =
      ops::Printed::parse(std::string_view(cells.attributes).substr(start, 200))["worker_grid"]
          .cores();
  if (corners.size() != 2) return std::nullopt;
  const Core size = CoreRange{corners[0], corners[1]}.size();
  return size.column > 0 && area(size) == count ? std::optional(size) : std::nullopt;
}

// None if no grid has so many cores.
std::optional<Core> grid_with(std::int64_t cores, bool may_be_wormhole) {
  const auto count = static_cast<int>(cores);
  if (count % kFullRows == 0 &&
      (count > kWormholeColumns * kFullRows || (may_be_wormhole && count == 7 * kFullRows)))
    return Core{count / kFullRows, kFullRows};
  if (count % kWormholeColumns == 0 && count / kWormholeColumns <= kFullRows)
    return Core{kWormholeColumns, count / kWormholeColumns};
  const auto rows =
      static_cast<int>(divisors_of(count, static_cast<std::int64_t>(std::sqrt(count))).front());
  return count / rows <= 2 * rows ? std::optional(Core{count / rows, rows}) : std::nullopt;
}

std::optional<Core> compute_grid_of(const OpsReport& report) {
  for (const CallCells& cells : report.cells) {
    if (const auto grid = worker_grid_of(cells, report.most_cores)) return grid;
  }
  return grid_with(report.most_cores, !report.archs.contains("blackhole"));
}

// The banks over which any op shards an output in DRAM, or 0.
std::int64_t most_dram_banks(const OpsReport& report) {
  std::int64_t banks = 0;
  for (const CallCells& cells : report.cells) {
    if (cells.outputs.empty() || cells.outputs[0].memory.is_l1 || !cells.outputs[0].is_sharded())
      continue;
    for (const ops::Printed& attribute : ops::Printed::parse(cells.attributes).items)
      banks = std::max(banks, attribute.sharded_memory().value_or(MemoryConfig{}).core_count());
  }
  return banks;
}

std::string device_shown(const OpsReport& report, std::optional<Core> grid,
                         std::vector<std::string>& notes, std::vector<Warning>& warnings) {
  if (report.device) return *report.device;
  for (const std::string& arch : report.archs) {
    if (arch != "blackhole" && arch != "wormhole_b0")
      throw InputError(
          fmt::format("{} is of a {}; name a device for it", report.path.string(), arch));
  }
  if (report.archs.size() > 1)
    throw InputError(report.path.string() + " names two kinds of chip; name a device for it");
  std::optional<std::string> arch =
      report.archs.empty() ? report.clocked_arch : *report.archs.begin();
  if (report.archs.empty() && grid && grid->column > kWormholeColumns &&
      area(*grid) > kWormholeColumns * kFullRows)
    arch = "blackhole";
  if (!arch)
    warnings.push_back({"device-guessed",
                        "the report shows neither its chip nor its clock, so a Wormhole is "
                        "assumed; give --device"});
  if (arch != "blackhole") {
    if (grid == Core{kWormholeColumns, 7}) return "N300";
    return grid && grid->row == kFullRows ? "GALAXY" : "N150";
  }
  const std::int64_t banks = most_dram_banks(report);
  if (banks == kP100Banks && report.most_cores <= kMostP100Cores) return "P100";
  if (banks <= kP100Banks && report.most_cores <= kMostP100Cores && report.chips == 1)
    notes.emplace_back(
        "the report fits a P150 and a P100, which has one DRAM bank less; give --device P100 if it "
        "was that");
  return "P150";
}

// The releases that can have written the report. Each sign was looked up in ttnn's wheels.
std::pair<int, int> releases_shown(const OpsReport& report) {
  int oldest = report.has_column("PROGRAM HASH") ? 68 : 0;
  int newest = kernels::kNewestRelease;
  const auto since = [&](int release, bool is_shown) {
    oldest = is_shown ? std::max(oldest, release) : oldest;
  };
  const auto until = [&](int release, bool is_shown) {
    newest = is_shown ? std::min(newest, release) : newest;
  };
  for (const CallCells& cells : report.cells) {
    const std::string_view attributes = cells.attributes;
    since(60, contains(attributes, "nd_shard_spec"));
    since(65, cells.name == "LayerNormDeviceOperation" || cells.name == "TransposeDeviceOperation");
    since(66, cells.name == "MatmulDeviceOperation");
    since(67, contains(attributes, "'ComputeKernelConfig("));
    since(71, contains(attributes, "allowed_worker_cores"));
    since(74, contains(cells.data_kernels + cells.compute_kernels, "_metal2.cpp"));
    until(59, contains(attributes, "shard_spec=") && !contains(attributes, "nd_shard_spec"));
    until(64, cells.name == "LayerNorm" || cells.name == "Transpose");
    until(65, cells.name == "Matmul");
    until(66, contains(attributes, "WormholeComputeKernelConfig("));
  }
  // An older release cannot know a newer name, but a trimmed report may lack one.
  return {oldest, newest < oldest ? kernels::kNewestRelease : newest};
}

std::string releases_text(int oldest, int newest) {
  if (oldest == newest) return fmt::format("ttnn 0.{}", oldest);
  if (newest == kernels::kNewestRelease && oldest > 0)
    return fmt::format("ttnn 0.{} or later", oldest);
  if (newest == kernels::kNewestRelease) return fmt::format("ttnn 0.{} assumed", newest);
  return oldest == 0 ? fmt::format("ttnn 0.{} or earlier", newest)
                     : fmt::format("ttnn 0.{} to 0.{}", oldest, newest);
}

}  // namespace

ReportedTarget find_target(const OpsReport& report, const ReadOptions& options) {
  std::vector<std::string> notes;
  std::vector<Warning> warnings;
  if (options.position.value_or(0) < 0 || options.position > INT32_MAX)
    throw InputError("position: a decode position is 0 to 2147483647");
  const std::optional<Core> grid = compute_grid_of(report);
  const npe::Device device =
      options.device ? *options.device : npe::Device(device_shown(report, grid, notes, warnings));
  if (report.device && npe::Device(*report.device).arch() != device.arch())
    throw InputError(
        fmt::format("{} has the configs that ttnn chose for {}. For another chip, run `npe predict "
                    "--device` again, or use `npe whatif --to-device`",
                    report.path.string(), *report.device));
  if (report.clocked_arch && report.clocked_arch != device.arch()) {
    warnings = {{"device-mismatch",
                 fmt::format("the report's clock is not that of {}; give --device {}",
                             device.name(), report.clocked_arch == "blackhole" ? "P150" : "N150")}};
  }
  const auto [oldest, newest] = releases_shown(report);
  const auto release = options.ttnn_release ? options.ttnn_release : report.ttnn_release;
  if (!release && oldest < kernels::kFlushingRelease && newest >= kernels::kFlushingRelease)
    notes.emplace_back(
        "the report does not show whether its ttnn has the kernels of 0.66 and later; "
        "--ttnn-release sets it");
  const npe::Target target(device, options.kernel_costs,
                           release.value_or(fmt::format("0.{}", newest)));
  const Core all_but_a_row{static_cast<int>(device.columns().size()),
                           std::max(1, static_cast<int>(device.rows().size()) - 1)};
  return {target,
          grid.value_or(all_but_a_row),
          fmt::format("{} and {}", device.name(),
                      release ? "ttnn " + target.ttnn_release() : releases_text(oldest, newest)),
          notes,
          warnings,
          options.position};
}

Core grid_of(const CallCells& cells, const ReportedTarget& whole) {
  const std::int64_t count = cells.available_cores.value_or(area(whole.grid));
  if (count >= area(whole.grid)) return whole.grid;
  if (const auto own = worker_grid_of(cells, count)) return *own;
  // Sub-devices are usually whole rows.
  if (count % whole.grid.column == 0)
    return {whole.grid.column, static_cast<int>(count / whole.grid.column)};
  return grid_with(count, true).value_or(whole.grid);
}

}  // namespace npe::detail::importers
