#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <queue>
#include <tuple>
#include <vector>

#include "npe/types.hpp"

namespace npe::detail {

constexpr Cycle kNever = INT64_MAX / 2;

enum class EventKind : std::uint8_t {
  lane,       ///< A router buffer may forward a unit.
  source,     ///< An NIU may start a packet.
  processor,  ///< A processor goes on.
  semaphore,  ///< A signal arrives.
  // The life of a transfer.
  accepted,   ///< Its command buffer is free.
  departed,   ///< Its data has left the sender.
  delivered,  ///< A fabric leg has arrived.
  completed,
  ethernet_arrival,
  ethernet_credit,
};

/// What to do and to whom, in four bytes.
class SimEvent {
 public:
  SimEvent(EventKind kind, std::uint32_t id)
      : bits_((static_cast<std::uint32_t>(kind) << kIdBits) | id) {}
  EventKind kind() const { return static_cast<EventKind>(bits_ >> kIdBits); }
  std::uint32_t id() const { return bits_ & ((1U << kIdBits) - 1); }
  auto operator<=>(const SimEvent&) const = default;

 private:
  static constexpr std::uint32_t kIdBits = 28;
  std::uint32_t bits_;
};

/// A calendar queue. The next 256 cycles have a bucket each, and a bit mask finds the first one in
/// use; later events wait in a heap. Idle time therefore costs nothing.
class EventQueue {
 public:
  /// `time` must not be in the past. Events of one cycle run in the order they were added.
  void schedule(Cycle time, EventKind kind, std::uint32_t id) {
    if (time - now_ < kHorizon) [[likely]] {
      add_to_bucket(time, {kind, id});
    } else {
      later_.emplace(time, sequence_++, SimEvent(kind, id));
    }
  }

  /// Calls `handle(event, now)` until no event is left, and `check(now)` every so often.
  template <class Handle, class Check>
  void run(const Handle& handle, const Check& check) {
    constexpr std::uint32_t kBucketsPerCheck = 1024;
    for (std::uint32_t done = 0; advance(); ++done) {
      const Cycle now = now_;
      if (done % kBucketsPerCheck == 0) check(now);
      const std::size_t slot = slot_of(now);
      std::vector<SimEvent>& bucket = buckets_[slot];
      // NOLINTNEXTLINE(modernize-loop-convert): handlers add to this bucket.
      for (std::size_t i = 0; i < bucket.size(); ++i) handle(bucket[i], now);
      bucket.clear();
      in_use_[slot / kWordBits] &= ~(std::uint64_t{1} << (slot % kWordBits));
    }
  }

 private:
  static constexpr Cycle kHorizon = 256;
  static constexpr std::size_t kWordBits = 64;

  static std::size_t slot_of(Cycle time) { return static_cast<std::size_t>(time) % kHorizon; }

  void add_to_bucket(Cycle time, SimEvent event) {
    const std::size_t slot = slot_of(time);
    buckets_[slot].push_back(event);
    in_use_[slot / kWordBits] |= std::uint64_t{1} << (slot % kWordBits);
  }

  Cycle first_bucket_time() const {
    for (Cycle time = now_; time < now_ + kHorizon;) {
      const std::size_t slot = slot_of(time);
      const std::uint64_t ahead = in_use_[slot / kWordBits] >> (slot % kWordBits);
      if (ahead != 0) return time + std::countr_zero(ahead);
      time += static_cast<Cycle>(kWordBits - (slot % kWordBits));
    }
    return kNever;
  }

  bool advance() {
    now_ = first_bucket_time();
    if (now_ == kNever) {
      if (later_.empty()) return false;
      now_ = std::get<0>(later_.top());
    }
    for (; !later_.empty() && std::get<0>(later_.top()) - now_ < kHorizon; later_.pop()) {
      add_to_bucket(std::get<0>(later_.top()), std::get<2>(later_.top()));
    }
    return true;
  }

  using Later = std::tuple<Cycle, std::uint64_t, SimEvent>;

  Cycle now_ = 0;
  std::array<std::uint64_t, kHorizon / kWordBits> in_use_{};
  std::array<std::vector<SimEvent>, kHorizon> buckets_;
  std::priority_queue<Later, std::vector<Later>, std::greater<>> later_;
  std::uint64_t sequence_ = 0;
};

}  // namespace npe::detail
