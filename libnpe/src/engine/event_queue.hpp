#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <queue>
#include <tuple>
#include <vector>

#include "npe/types.hpp"

namespace npe::detail::engine {

constexpr Cycle kNever = INT64_MAX / 2;

enum class EventKind : std::uint8_t {
  lane,       ///< A router buffer may forward a unit.
  arbiter,    ///< A link goes to the oldest packet that wants it.
  source,     ///< The network goes on with a transfer or a packet.
  processor,  ///< A processor goes on.
  semaphore,  ///< A signal arrives.
  // The life of a transfer.
  accepted,   ///< Its command buffer is free.
  departed,   ///< Its data has left the sender.
  delivered,  ///< A fabric leg has arrived.
  completed,
  // The fabric's routers.
  router_wakes,
  router_sent,
  ethernet_arrival,
  router_received,
  sender_credit,
  receiver_credit,
};

/// What to do and to whom, in four bytes.
class SimEvent {
 public:
  SimEvent() = default;
  SimEvent(EventKind kind, std::uint32_t id)
      : bits_((static_cast<std::uint32_t>(kind) << kIdBits) | id) {}
  EventKind kind() const { return static_cast<EventKind>(bits_ >> kIdBits); }
  std::uint32_t id() const { return bits_ & ((1U << kIdBits) - 1); }
  auto operator<=>(const SimEvent&) const = default;

 private:
  static constexpr std::uint32_t kIdBits = 28;
  std::uint32_t bits_ = 0;
};

/// A calendar queue. The next 256 cycles have a bucket each, and a scan of their counts finds the
/// first one in use; later events wait in a heap. Idle time therefore costs nothing.
class EventQueue {
 public:
  /// `time` must not be in the past. Events of one cycle run in the order they were added.
  void schedule(Cycle time, EventKind kind, std::uint32_t id) { schedule_if(true, time, kind, id); }

  /// Does not branch on `wanted`, which in the routers no processor can predict.
  [[gnu::always_inline]] void schedule_if(bool wanted, Cycle time, EventKind kind,
                                          std::uint32_t id) {
    if (time - now_ < kHorizon) [[likely]] {
      add_to_bucket(wanted, time, {kind, id});
    } else if (wanted) {
      add_later(time, {kind, id});
    }
  }

  /// The cycle of the latest event.
  Cycle now() const { return now_; }

  /// The cycle of the next event, or kNever.
  Cycle next_time() const {
    const Cycle first = first_bucket_time();
    return first != kNever || later_.empty() ? first : std::get<0>(later_.top());
  }

  /// Goes to a cycle no later than next_time(), and calls `handle(event, now)` for its events.
  template <class Handle>
  void run_cycle(Cycle now, const Handle& handle) {
    now_ = now;
    for (; !later_.empty() && std::get<0>(later_.top()) - now < kHorizon; later_.pop())
      add_to_bucket(true, std::get<0>(later_.top()), std::get<2>(later_.top()));
    const std::size_t slot = slot_of(now);
    for (std::size_t i = 0; i < counts_[slot]; ++i) handle(events_[(slot * room_) + i], now);
    counts_[slot] = 0;
  }

 private:
  static constexpr Cycle kHorizon = 256;
  static constexpr std::size_t kFirstRoom = 16;

  static std::size_t slot_of(Cycle time) { return static_cast<std::size_t>(time) % kHorizon; }

  [[gnu::noinline]] void grow_buckets() {
    const std::size_t room = (2 * room_) + kFirstRoom;  // No power of two: buckets would collide.
    std::vector<SimEvent> events(kHorizon * room);
    for (std::size_t slot = 0; slot < kHorizon; ++slot) {
      std::copy_n(&events_[slot * room_], counts_[slot], &events[slot * room]);
    }
    events_ = std::move(events);
    room_ = room;
  }

  [[gnu::noinline]] void add_later(Cycle time, SimEvent event) {
    later_.emplace(time, sequence_++, event);
  }

  [[gnu::always_inline]] void add_to_bucket(bool wanted, Cycle time, SimEvent event) {
    const std::size_t slot = slot_of(time);
    const std::uint32_t count = counts_[slot];
    if (count == room_) [[unlikely]] {
      grow_buckets();
    }
    events_[(slot * room_) + count] = event;
    counts_[slot] = count + static_cast<std::uint32_t>(wanted);
  }

  Cycle first_bucket_time() const {
    constexpr Cycle kBlock = 16;
    for (Cycle time = now_; time < now_ + kHorizon; ++time) {
      // Long gaps are crossed in blocks, which compilers test with a few vector instructions.
      const std::uint32_t* count = &counts_[slot_of(time)];
      if (*count != 0) return time;
      if (time % kBlock == 0 && time >= now_ + kBlock &&
          std::accumulate(count, count + kBlock, 0U, std::bit_or()) == 0)
        time += kBlock - 1;
    }
    return kNever;
  }

  using Later = std::tuple<Cycle, std::uint64_t, SimEvent>;

  Cycle now_ = 0;
  std::array<std::uint32_t, kHorizon> counts_{};
  std::size_t room_ = kFirstRoom;  // Of each bucket in events_.
  std::vector<SimEvent> events_ = std::vector<SimEvent>(kHorizon * kFirstRoom);
  std::priority_queue<Later, std::vector<Later>, std::greater<>> later_;
  std::uint64_t sequence_ = 0;
};

}  // namespace npe::detail::engine
