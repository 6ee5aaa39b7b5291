#pragma once

#include <set>

#include "device/device.hpp"

namespace npe::detail::device {

/// Which lines and channels are harvested differs from chip to chip, and no side file says. This
/// keeps their number, and moves them to where the tiles at work leave room.
Device with_harvesting_of(const std::set<Coord>& tiles, Device device);

}  // namespace npe::detail::device
