#pragma once

#include <cstdint>
#include <span>

#include "engine/engine.hpp"
#include "reconstruct/evidence.hpp"

namespace npe::detail::run {

/// One of the programs that an input allows. The light one has the least computing that a trace
/// leaves possible, and the heavy one the most. Their links differ by a hair too, and their
/// multicasts draw other backoffs, which is enough to reorder congested traffic.
enum class Reading : std::uint8_t { likely, light, heavy };

/// When that reading of an unchanged program ends, after the changes and without padding.
Cycle end_of_reading(program::Program program, reconstruct::Evidence evidence, Reading reading,
                     std::span<const Change> changes, Model model, const Control& control);

}  // namespace npe::detail::run
