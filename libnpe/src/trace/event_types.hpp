#pragma once

#include <cstdint>
#include <string_view>

#include "trace/trace.hpp"

namespace npe::detail::trace {

struct EventType {
  std::string_view name;
  Action action;
  /// The true size where the profiler rounds or omits it; else 0.
  std::uint32_t fixed_bytes = 0;
};

/// Null for a name that no known profiler writes.
const EventType* find_event_type(std::string_view name);

bool is_known_processor(std::string_view name);

}  // namespace npe::detail::trace
