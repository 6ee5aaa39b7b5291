#include "support/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <stop_token>
#include <thread>
#include <vector>

namespace npe::detail::inline support {
namespace {

constexpr std::chrono::milliseconds kPollInterval(50);

// Unwinds a task whose result is no longer wanted.
struct Stopped : std::exception {};

}  // namespace

int thread_count(int jobs) {
  if (jobs < 0) throw InputError("the number of jobs cannot be negative");
  return jobs > 0 ? jobs : std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void run_parallel(std::size_t count, const Control& control, const Task& task) {
  const std::size_t threads = std::min<std::size_t>(count, thread_count(control.jobs));
  const int jobs_each = thread_count(control.jobs) / std::max(1, static_cast<int>(threads));
  if (threads == 1) {
    for (std::size_t i = 0; i < count; ++i) {
      const double share_done = static_cast<double>(i) / static_cast<double>(count);
      task(i, {jobs_each, [&](double /*own_share*/) { control.report(share_done); }});
    }
    return;
  }
  std::stop_source stop;
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> done = 0;
  const Control own{jobs_each, [&](double /*share_done*/) {
                      if (stop.stop_requested()) throw Stopped();
                    }};
  const auto work = [&] {
    try {
      for (auto index = next++; index < count && !stop.stop_requested(); index = next++) {
        task(index, own);
        ++done;
      }
    } catch (...) {
      if (stop.request_stop()) throw;  // Any later exception is only a consequence of the stop.
    }
  };

  std::vector<std::future<void>> workers;
  try {
    while (workers.size() < threads) workers.push_back(std::async(std::launch::async, work));
    for (auto& worker : workers) {
      while (worker.wait_for(kPollInterval) == std::future_status::timeout) {
        control.report(static_cast<double>(done) / static_cast<double>(count));
      }
      worker.get();
    }
  } catch (...) {
    stop.request_stop();
    throw;
  }
}

std::unique_lock<std::timed_mutex> lock(std::timed_mutex& mutex, const Control& control) {
  std::unique_lock held(mutex, std::defer_lock);
  while (!held.try_lock_for(kPollInterval)) control.report();
  return held;
}

}  // namespace npe::detail::inline support
