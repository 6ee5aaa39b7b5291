#pragma once

#include <string_view>

#include "program/step.hpp"

namespace npe::detail::writers {

/// The profiler's event type for a transfer.
inline std::string_view event_type_of(const program::Transfer& transfer) {
  switch (transfer.kind) {
    case TransferKind::read:
      return "READ";
    case TransferKind::multicast:
      return transfer.only_signals() ? "SEMAPHORE_SET_MULTICAST" : "WRITE_MULTICAST";
    case TransferKind::send:
      return transfer.signals() ? "FABRIC_FUSED_UNICAST_ATOMIC_INC" : "FABRIC_UNICAST_WRITE";
    default:
      if (transfer.atomic) return "SEMAPHORE_INC";
      return transfer.only_signals() ? "SEMAPHORE_SET_REMOTE" : "WRITE_";
  }
}

}  // namespace npe::detail::writers
