#pragma once

#include <cstdint>

#include "npe/types.hpp"

namespace npe::detail::trace {

/// The `timer_id` of the device log's rows whose `data` is a RawEvent.
constexpr int kNocEventTimer = 12345;

/// The fields of an event, as the device packs them, that its trace record lacks.
struct RawEvent {
  static constexpr int kAbsent = 0xFF;
  Coord remote{kAbsent, kAbsent};  ///< Both in translated coordinates.
  Coord corner{kAbsent, kAbsent};
  bool posted = false;

  bool adds_to_trace() const { return posted || corner.x != kAbsent; }

  static RawEvent unpack(std::uint64_t bits) {
    const auto byte = [&](unsigned index) {
      return static_cast<int>((bits >> (8 * index)) & 0xFFU);
    };
    return {{byte(1), byte(2)}, {byte(3), byte(4)}, ((bits >> 60U) & 1U) != 0};
  }
  std::uint64_t pack() const {
    const auto byte = [](int value, unsigned index) {
      return static_cast<std::uint64_t>(value) << (8 * index);
    };
    return byte(remote.x, 1) | byte(remote.y, 2) | byte(corner.x, 3) | byte(corner.y, 4) |
           (posted ? std::uint64_t{1} << 60U : 0);
  }
};

}  // namespace npe::detail::trace
