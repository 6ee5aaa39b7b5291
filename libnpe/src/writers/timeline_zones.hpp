#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "run/run.hpp"
#include "writers/text_sink.hpp"

namespace npe::detail::writers {

/// For each processor: from which step on which zones enclose it, as a JSON string of their ids.
using ZonePaths = std::vector<std::map<std::uint32_t, std::string>>;

/// Writes the items of a timeline's `zones`, leaving out those that begin outside `first` to
/// `last`, on which the viewer would fail.
ZonePaths write_zones(TextSink& out, const run::Run& run, Cycle first, Cycle last);

}  // namespace npe::detail::writers
