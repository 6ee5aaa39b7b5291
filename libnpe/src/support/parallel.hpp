#pragma once

#include <cstddef>
#include <functional>
#include <mutex>

#include "npe/error.hpp"
#include "npe/types.hpp"

namespace npe::detail::inline support {

/// The threads that a `jobs` option stands for: 0 means one per core.
int thread_count(int jobs);

/// Reporting to the task's own control throws once its result is no longer wanted.
using Task = std::function<void(std::size_t index, const Control& own)>;

/// Runs tasks 0 to count-1, starting them in order. Meanwhile the calling thread reports to
/// `control`. The first exception from either stops the other tasks and is rethrown.
void run_parallel(std::size_t count, const Control& control, const Task& task);

/// Reports to `control` while it waits, since the thread that holds the mutex may work for long.
std::unique_lock<std::timed_mutex> lock(std::timed_mutex& mutex, const Control& control);

}  // namespace npe::detail::inline support
