#pragma once

#include <map>

#include "trace/trace.hpp"

namespace npe::detail::trace {

/// Deals with timestamps 1e9 cycles or more from the rest of their chip: a column whose clock is
/// offset is moved back, and a core left over from an earlier run is dropped.
void set_aside_bad_clocks(Trace& trace);

/// Makes times count from the op's first timestamp. Chips whose clocks are unrelated each start at
/// cycle 0.
void align_chips(Trace& trace, bool clocks_synced);

struct Span {
  Cycle first = INT64_MAX;
  Cycle last = INT64_MIN;
};

std::map<int, Span> chip_spans(const Trace& trace);

void shift(Stream& stream, Cycle cycles);

}  // namespace npe::detail::trace
