#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>

#include "npe/fields.hpp"

namespace npe {

/// A time or a duration, in NoC clock cycles.
using Cycle = std::int64_t;

enum class Noc : std::uint8_t { noc0, noc1, noc2, noc3 };

/// A tile's physical position, in NoC0 numbering on both NoCs.
struct Coord {
  int x = 0;
  int y = 0;
  auto operator<=>(const Coord&) const = default;
};

/// A worker, by logical column and row: harvested lines and other tiles are not counted.
struct Core {
  int column = 0;
  int row = 0;
  bool operator==(const Core&) const = default;
};

enum class TransferKind : std::uint8_t { read, write, multicast, send };

enum class Model : std::uint8_t {
  fast,      ///< Several flits move as one unit.
  detailed,  ///< Every flit moves alone.
  none,      ///< Processors never delay each other; closed form.
};

enum class Replay : std::uint8_t {
  closed,    ///< Waits are simulated.
  recorded,  ///< Transfers start at their recorded times.
};

/// Something that affects how far a result can be trusted. Codes are stable; messages are not.
struct Warning {
  std::string code;
  std::string message;
  NPE_FIELDS(code, message)
};

/// How long work may use the machine. Results do not depend on it.
struct Control {
  int jobs = 0;  ///< Threads; 0 means one per core.
  /// Called often, on the calling thread, with an estimate of the share done. Throwing from it
  /// stops the work, and the exception reaches the caller.
  std::function<void(double)> on_progress = nullptr;

  void report(double share_done = 0) const {
    if (on_progress) on_progress(share_done);
  }
};

}  // namespace npe
