#pragma once

#include "search/steps.hpp"

namespace npe::detail::search {

/// Joins each pair of steps that ttnn can run as one call. Until the search edits it, such a step
/// still launches the device ops of both.
void fuse(Steps& run);

}  // namespace npe::detail::search
