#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace npe::detail::inline support {

/// Runs the same few tasks round after round, where a round is too short to start threads for.
/// Each thread begins with tasks of its own, whose data is in its cache, and then helps the others.
class Lockstep {
 public:
  Lockstep(std::size_t count, int threads, std::function<void(std::size_t)> task);
  Lockstep(const Lockstep&) = delete;
  Lockstep& operator=(const Lockstep&) = delete;
  ~Lockstep();

  /// Runs each task once. Throws what the first of the failed tasks threw.
  void run_round();

 private:
  struct alignas(64) Slot {
    std::atomic<std::uint32_t> taken_in_round = 0;
    std::exception_ptr error;
  };

  void take_tasks(std::size_t thread, std::uint32_t round);
  void stop();

  std::function<void(std::size_t)> task_;
  std::size_t threads_;
  std::vector<Slot> slots_;
  std::atomic<std::uint32_t> round_ = 0;
  std::atomic<std::uint32_t> tasks_left_ = 0;
  std::atomic<bool> is_over_ = false;
  std::vector<std::jthread> helpers_;
};

}  // namespace npe::detail::inline support
