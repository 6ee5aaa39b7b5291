#pragma once

#include <cstdint>
#include <functional>

#include "run/run.hpp"

namespace npe::detail::findings {

enum class Cause : std::uint8_t { link, dram, endpoint, ethernet, issue, latency, compute };

struct Culprit {
  Cause cause = Cause::compute;
  std::uint32_t place = 0;  ///< By cause: a link, a DRAM channel, an Ethernet tile or a processor.
  auto operator<=>(const Culprit&) const = default;
};

/// Cycles of the critical path, and what they went to.
struct Charge {
  Culprit culprit;
  std::uint32_t processor = 0;          ///< Whose step or transfer it is,
  std::uint32_t zone = program::kNone;  ///< and in which zone.
  Cycle start = 0;
  Cycle cycles = 0;
};

/// Follows the chain of steps, waits and transfers that the op's end depends on. The charges join
/// up from cycle 0 to that end. A transfer's time of flight is latency, and the rest of it goes to
/// the busiest thing on its way at that time.
void for_each_charge(const run::Run& run, const std::function<void(const Charge&)>& visit);

}  // namespace npe::detail::findings
