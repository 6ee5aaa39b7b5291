#include "support/lockstep.hpp"

#include <algorithm>
#include <chrono>

namespace npe::detail::inline support {
namespace {

// Waking a sleeping thread takes about as long as a round, so it first stays awake for a while.
void wait_for_change(const std::atomic<std::uint32_t>& value, std::uint32_t old) {
  using Clock = std::chrono::steady_clock;
  const auto bedtime = Clock::now() + std::chrono::microseconds(200);
  while (value == old && Clock::now() < bedtime) std::this_thread::yield();
  value.wait(old);
}

}  // namespace

Lockstep::Lockstep(std::size_t count, int threads, std::function<void(std::size_t)> task)
    : task_(std::move(task)),
      threads_(std::max<std::size_t>(1, std::min<std::size_t>(threads, count))),
      slots_(count) {
  try {
    for (std::size_t thread = 1; thread < threads_; ++thread) {
      helpers_.emplace_back([this, thread] {
        for (std::uint32_t round = 0; !is_over_;) {
          wait_for_change(round_, round);
          round = round_;
          if (!is_over_) take_tasks(thread, round);
        }
      });
    }
  } catch (...) {
    stop();
    throw;
  }
}

Lockstep::~Lockstep() { stop(); }

void Lockstep::stop() {
  is_over_ = true;
  ++round_;
  round_.notify_all();
}

void Lockstep::take_tasks(std::size_t thread, std::uint32_t round) {
  const std::size_t count = slots_.size();
  const std::size_t first = thread * count / threads_;
  const std::size_t own = ((thread + 1) * count / threads_) - first;
  std::uint32_t done = 0;
  for (std::size_t turn = 0; turn < count; ++turn) {
    const std::size_t index = (turn < own ? first + turn : first + count + own - 1 - turn) % count;
    Slot& slot = slots_[index];
    std::uint32_t free = round - 1;
    if (slot.taken_in_round != free || !slot.taken_in_round.compare_exchange_strong(free, round))
      continue;
    try {
      task_(index);
    } catch (...) {
      slot.error = std::current_exception();
    }
    ++done;
  }
  if (done > 0 && tasks_left_.fetch_sub(done) == done) tasks_left_.notify_one();
}

void Lockstep::run_round() {
  if (threads_ == 1) {
    for (std::size_t index = 0; index < slots_.size(); ++index) task_(index);
    return;
  }
  tasks_left_ = static_cast<std::uint32_t>(slots_.size());
  const std::uint32_t round = ++round_;
  round_.notify_all();
  take_tasks(0, round);
  for (std::uint32_t left = tasks_left_; left > 0; left = tasks_left_)
    wait_for_change(tasks_left_, left);
  for (const Slot& slot : slots_) {
    if (slot.error) std::rethrow_exception(slot.error);
  }
}

}  // namespace npe::detail::inline support
