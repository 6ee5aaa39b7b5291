#include "support/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

namespace npe::detail {

int thread_count(int jobs) {
  if (jobs < 0) throw InputError("the number of jobs cannot be negative");
  return jobs > 0 ? jobs : std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void run_parallel(std::size_t count, int jobs, const Task& task,
                  const std::function<void()>& poll) {
  constexpr std::chrono::milliseconds kPollInterval(50);
  const std::size_t threads = std::min<std::size_t>(count, thread_count(jobs));
  std::stop_source stop;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    try {
      for (auto index = next++; index < count && !stop.stop_requested(); index = next++) {
        task(index, stop.get_token());
      }
    } catch (const Stopped&) {
      if (stop.request_stop()) throw;  // An enclosing run stopped, not this one.
    } catch (...) {
      stop.request_stop();
      throw;
    }
  };

  std::vector<std::future<void>> workers;
  try {
    while (workers.size() < threads) workers.push_back(std::async(std::launch::async, work));
    for (auto& worker : workers) {
      while (worker.wait_for(kPollInterval) == std::future_status::timeout) {
        if (poll) poll();
      }
      worker.get();
    }
  } catch (...) {
    stop.request_stop();
    throw;
  }
}

}  // namespace npe::detail
