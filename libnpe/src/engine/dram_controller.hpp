#pragma once

#include <cstdint>
#include <vector>

#include "engine/engine.hpp"

// One DRAM channel: a data bus that reads and writes share, on all its tiles and both NoCs.
//
// Accesses book the bus in the order of their arrival, so the controller needs no events. Turning
// the bus round costs time, and so writes that find it reading wait in a queue. They go out in one
// batch when that is full, or when the bus has nothing else to do.

namespace npe::detail::engine {

class DramController {
 public:
  /// Where a transfer begins, if that is known. Without it, rows open unnoticed, as in a stream.
  struct Address {
    std::uint32_t first_byte = program::kNone;
    std::int64_t bytes = 0;
  };

  explicit DramController(const device::Constants& constants);

  /// Returns when the last byte has crossed the bus. The controller has known of the read since
  /// `requested`, and works ahead of `wanted` by as much as its queue holds.
  double read(double bytes, double requested, double wanted, const Address& address);
  /// Returns when the queue has taken the last byte. It fills no faster than the pins' rate.
  double write(double bytes, double arrival, const Address& address);

  /// Empties the queue.
  DramTimes finish();

 private:
  struct Bank {
    std::uint32_t row = program::kNone;
    double free = 0;
  };

  double book(bool writes, double earliest, double cycles);
  double refresh(double start);
  void write_while_idle(double until);
  double row_wait_cycles(const Address& address, double start);
  double merge_wait_cycles(const Address& address, double start);

  double cycles_per_byte_;
  double intake_cycles_per_byte_;
  double queue_cycles_;
  double read_to_write_cycles_;
  double write_to_read_cycles_;
  double refresh_interval_cycles_;
  double refresh_cycles_;
  double row_change_cycles_;
  double partial_write_cycles_;
  std::uint32_t row_bytes_;
  std::int64_t line_bytes_;

  double free_ = 0;  // Of the bus.
  double taken_ = 0;
  double next_refresh_;
  bool is_writing_ = false;
  bool is_unused_ = true;
  double queued_cycles_ = 0;  // Of the writes that wait for their batch,
  double queued_since_ = 0;   // and when the first of them came.
  std::uint32_t partial_address_ = program::kNone;
  double partial_end_ = 0;
  std::vector<Bank> banks_;
  DramTimes times_;
};

}  // namespace npe::detail::engine
