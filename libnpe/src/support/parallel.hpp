#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>

#include "npe/error.hpp"

namespace npe::detail {

/// Unwinds a task whose result is no longer wanted. It never leaves run_parallel().
struct Stopped : std::exception {};

inline void check_stop(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Stopped();
}

/// The threads that a `jobs` option stands for: 0 means one per core.
int thread_count(int jobs);

using Task = std::function<void(std::size_t index, const std::stop_token& stop)>;

/// Runs tasks 0 to count-1, starting them in order. Meanwhile the calling thread calls `poll`.
/// The first exception from either stops the other tasks and is rethrown.
void run_parallel(std::size_t count, int jobs, const Task& task,
                  const std::function<void()>& poll = {});

}  // namespace npe::detail
