#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "device/system.hpp"
#include "program/kernel_costs.hpp"
#include "program/program.hpp"
#include "support/json_node.hpp"
#include "support/warnings.hpp"

// Microbenchmarks, as programs. docs/benchmarks.md describes each pattern.

namespace npe::detail::patterns {

enum class Mechanism : std::uint8_t { unicast, multicast, multicast_linked };
enum class ChipShape : std::uint8_t { line, ring, mesh, two_way_ring, torus, neighbours };
enum class Placement : std::uint8_t { grid, column, row, diagonal };
/// What a fabric packet has its last router do.
enum class Delivery : std::uint8_t { write, scatter, fused };
/// What each sender core of a fabric test serves, on one link.
enum class Senders : std::uint8_t { chip, dimension, direction };

struct PatternSpec {
  std::string pattern;
  std::vector<std::string> given;  ///< The names of the parameters that the user set.
  std::int64_t bytes = 2048;
  std::int64_t count = 16;       ///< Transfers per peer.
  int grid = 0;                  ///< The side of the square of cores; 0 for the full grid.
  std::optional<int> peer_grid;  ///< Likewise of an all-to-all's peers, where that differs.
  std::optional<Noc> noc;
  Mechanism mechanism = Mechanism::unicast;
  bool loopback = false;
  bool stateful = false;
  bool same_axis = false;
  bool time_writer = true;  ///< Of a copy's two kernels.
  int scheme = 7;
  double load = 0.1;  ///< Flits that each core offers per cycle.
  std::uint32_t seed = 1;
  std::optional<Cycle> warmup;  ///< Of open-loop traffic, and so is the measured window.
  std::optional<Cycle> window;
  std::vector<std::vector<double>> matrix;  ///< Weights from core to core, numbered row by row.
  std::map<std::string, double> constants;  ///< In place of the device's.
  Placement place = Placement::grid;
  std::int64_t batch = 16;  ///< Pages per barrier.
  std::int64_t passes = 1;
  std::optional<ChipShape> shape;
  int chips = 0;            ///< 0: the device's own number, or 8 for a single chip.
  std::optional<int> axis;  ///< Of the device's own mesh: 0 along its columns, 1 along its rows.
  int links = 1;
  int workers = 1;  ///< For each link and direction.
  Delivery delivery = Delivery::write;
  std::optional<Senders> senders;
  std::int64_t slot_bytes = 0;  ///< 0: the device's, or the packet's size if that is larger.
};

PatternSpec read_pattern_spec(const JsonNode& node);

struct TimedKernel {
  std::size_t processor = 0;
  Cycle start = 0;
  std::int64_t bytes = 0;
};

/// The cycles in which the measured packets of open-loop traffic are created.
struct Window {
  Cycle start = 0;
  Cycle end = 0;
  bool operator==(const Window&) const = default;
};

struct Benchmark {
  program::Program program;
  std::vector<TimedKernel> timed;
  /// Timed from the first start to the last end, rather than by the median kernel.
  bool combined = false;
  std::set<std::string> costs_used;
  /// Of a fabric bandwidth test: the flows over the busiest link, in one direction.
  int link_flows = 0;
  /// Of a fabric test: the bytes that count, and the trips that they make one after the other.
  std::int64_t fabric_bytes = 0;
  int trips = 1;
  std::optional<Window> window;
  Warnings warnings;
};

/// Throws InputError for an unknown pattern, or one that does not fit the device.
Benchmark build_benchmark(const PatternSpec& spec, const device::Device& device,
                          const program::KernelCosts& costs);

}  // namespace npe::detail::patterns
