#pragma once

#include <array>
#include <string>
#include <string_view>

#include "npe/types.hpp"
#include "program/program.hpp"

namespace npe::detail {

inline std::string name_of(Model model) {
  constexpr std::array kNames{"fast", "detailed", "none"};
  return kNames[static_cast<std::size_t>(model)];
}

inline std::string name_of(Waits waits) {
  constexpr std::array kNames{"barriers", "inferred", "recorded"};
  return kNames[static_cast<std::size_t>(waits)];
}

/// The profiler's event type for a transfer.
inline std::string_view event_type_of(const Step& step) {
  const bool signals = step.semaphore != kNone;
  const bool only_signals = signals && step.amount <= kSignalBytes;
  switch (step.kind) {
    case StepKind::read:
      return "READ";
    case StepKind::multicast:
      return only_signals ? "SEMAPHORE_SET_MULTICAST" : "WRITE_MULTICAST";
    case StepKind::send:
      return signals ? "FABRIC_FUSED_UNICAST_ATOMIC_INC" : "FABRIC_UNICAST_WRITE";
    default:
      if (step.atomic) return "SEMAPHORE_INC";
      return only_signals ? "SEMAPHORE_SET_REMOTE" : "WRITE_";
  }
}

}  // namespace npe::detail
