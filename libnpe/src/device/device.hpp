#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "device/constants.hpp"
#include "npe/types.hpp"

namespace npe::detail::device {

/// Tiles are numbered row by row, and chip after chip among the chips that an op uses.
using TileId = std::uint32_t;

constexpr std::size_t kMostNocs = 4;
constexpr std::array<Noc, kMostNocs> kAllNocs{Noc::noc0, Noc::noc1, Noc::noc2, Noc::noc3};
constexpr std::size_t index_of(Noc noc) { return static_cast<std::size_t>(noc); }

enum class TileKind : std::uint8_t { router, worker, dram, ethernet, other };

/// How one NoC routes: one axis completely, then the other.
struct NocLayout {
  bool x_first = true;
  int step = 1;    ///< On a torus, the one direction of travel: +1 or -1.
  Coord dateline;  ///< Packets that leave this column or row change virtual channel.
};

struct DramChannel {
  int controller = 0;
  std::vector<Coord> tiles;
  std::array<Coord, kMostNocs> bank_tiles;  ///< Where kernels address it, on each NoC.
};

struct ChipMesh {
  int rows = 1;
  int columns = 1;
  int links = 0;  ///< Between neighbouring chips.
  bool wraps = false;
  int routing_dimensions = 1;  ///< Of the routers' firmware.

  /// The Ethernet channels that a chip needs for one link to each neighbour along one axis.
  static int channels_per_link(int chips_in_line) { return std::min(2, chips_in_line - 1); }
};

/// One kind of chip, and how many of them the system has.
struct Device {
  std::string name;
  std::string arch;
  ChipMesh mesh;
  int width = 0;
  int height = 0;
  bool torus = true;
  std::vector<TileKind> tiles;
  std::size_t noc_count = 2;
  std::array<NocLayout, kMostNocs> nocs;
  std::vector<DramChannel> dram_channels;
  std::vector<Coord> ethernet_channels;
  std::vector<int> harvested_rows;
  std::vector<int> harvested_columns;
  std::vector<int> harvested_dram_channels;
  Constants constants;
  std::set<std::string_view> retired_constants;  ///< Those that its config sets.
  std::string assumptions;                       ///< If it is known only from a SoC descriptor.

  int chip_count() const { return mesh.rows * mesh.columns; }
  bool contains(Coord at) const { return at.x >= 0 && at.x < width && at.y >= 0 && at.y < height; }
  TileKind kind(Coord at) const { return tiles[tile_id(0, at)]; }
  bool is_live_worker(Coord at) const;

  bool has(Noc noc) const { return index_of(noc) < noc_count; }
  /// Kernels that would choose a NoC which the device lacks take its first.
  Noc usable(Noc noc) const { return has(noc) ? noc : Noc::noc0; }
  /// On a torus, half of a link's virtual channels are for the packets past the dateline.
  int dateline_sides() const { return torus ? 2 : 1; }
  int request_choices() const {
    return static_cast<int>(constants.request_channels) / dateline_sides();
  }
  int response_choices() const {
    return static_cast<int>(constants.response_channels) / dateline_sides();
  }

  TileId tile_count() const { return static_cast<TileId>(tiles.size()); }
  TileId tile_id(std::uint32_t chip_index, Coord at) const {
    return (chip_index * tile_count()) + static_cast<TileId>((at.y * width) + at.x);
  }
  std::uint32_t chip_index(TileId tile) const { return tile / tile_count(); }
  Coord coord(TileId tile) const {
    const auto local = static_cast<int>(tile % tile_count());
    return {local % width, local / width};
  }

  /// The channel behind a tile, or -1 if the tile is no DRAM.
  int dram_channel_at(Coord at) const;
  /// The channels that survive harvesting, in bank order.
  std::vector<int> dram_banks() const;
  /// The physical x of each logical column, and the physical y of each logical row.
  std::vector<int> worker_columns() const;
  std::vector<int> worker_rows() const;
  Device unharvested() const;
};

/// Throws DeviceError, with the reason, if its virtual channels allow a deadlock.
void check_deadlock_freedom(const Device& device);
/// Throws InputError unless the device has that NoC.
void check_noc(Noc noc, const Device& device);

constexpr Cycle kMaxCycles = 50'000'000'000;

inline Cycle whole_cycles(double cycles) { return std::llround(cycles); }

}  // namespace npe::detail::device
