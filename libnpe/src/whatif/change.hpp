#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "device/system.hpp"
#include "program/program.hpp"
#include "support/json_node.hpp"

namespace npe::detail {

/// Which transfers a change applies to. An empty list lets everything through.
struct Selection {
  std::vector<Coord> cores;
  std::vector<int> chips;
  std::vector<std::string> procs;
  std::vector<std::string> zones;
  std::vector<StepKind> kinds;
  std::vector<int> banks;
};

enum class Remap : std::uint8_t { transpose, flip_x, flip_y };

/// docs/whatif.md describes each part. They are applied in this order.
struct Change {
  Selection only;
  bool drop = false;
  double scale_bytes = 1;
  int merge = 1;
  int split = 1;
  bool swap_noc = false;
  std::optional<Noc> noc;
  int reads_in_flight = 1;
  bool no_profiler = false;
  // The rest apply to the whole op.
  std::vector<std::pair<Coord, Coord>> moves;
  std::optional<Remap> remap;
  std::string to_device;
  std::map<std::string, double> constants;
};

Change read_change(const JsonNode& node);

/// Returns whether the change found anything to apply to. Throws InputError or DeviceError.
bool apply_change(const Change& change, System& system, Program& program);

}  // namespace npe::detail
