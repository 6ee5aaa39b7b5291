#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "npe/device.hpp"
#include "npe/types.hpp"

namespace npe {

enum class Remap : std::uint8_t { transpose, flip_x, flip_y, beside_banks };

// NOLINTBEGIN(readability-redundant-member-init): callers may then omit any field.

/// A what-if. Its parts are applied in the order below, and docs/whatif.md describes each.
/// Initialise it by name: `Change{.types = {TransferKind::read}, .merge = 4}`.
struct Change {
  // These select transfers. An empty list lets all through. Cores are physical tiles.
  std::vector<Coord> cores = {};
  std::vector<int> chips = {};
  std::vector<std::string> procs = {};
  std::vector<std::string> zones = {};
  std::vector<TransferKind> types = {};
  std::vector<int> banks = {};

  // These change the selected transfers.
  bool drop = false;
  std::optional<double> scale_bytes = {};
  std::optional<int> merge = {};
  std::optional<int> split = {};
  bool swap_noc = false;
  std::optional<Noc> noc = {};
  std::optional<int> reads_in_flight = {};
  bool no_profiler = false;
  bool stagger_banks = false;
  bool both_nocs = false;
  bool rotate_vcs = false;

  // These change the whole op.
  std::vector<std::pair<Coord, Coord>> moves = {};
  std::optional<Remap> remap = {};
  std::optional<Device> to_device = {};
  std::map<std::string, double> constants = {};

  // These change a ttnn call, before any of the above. They need an op file or a report's row.
  std::vector<std::string> tensors = {};  ///< Inputs by number or name, or "out". Empty: all.
  std::optional<std::string> dtype = {};
  std::optional<std::string> memory = {};  ///< "dram", "l1", "height", "width" or "block".
  std::optional<Coord> core_grid = {};     ///< Columns and rows.
  std::optional<std::string> fidelity = {};
  std::optional<std::string> config_kind = {};
  std::map<std::string, double> config = {};
  /// A memory for each tensor that it names, whatever `tensors` selects. It may give the cores and
  /// the shards, as in "height:8x8:128x64".
  std::map<std::string, std::string> memories = {};

  NPE_FIELDS(cores, chips, procs, zones, types, banks, drop, scale_bytes, merge, split, swap_noc,
             noc, reads_in_flight, no_profiler, stagger_banks, both_nocs, rotate_vcs, moves, remap,
             to_device, constants, tensors, dtype, memory, core_grid, fidelity, config_kind, config,
             memories)
};

// NOLINTEND(readability-redundant-member-init)

}  // namespace npe
