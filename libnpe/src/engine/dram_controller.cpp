#include "engine/dram_controller.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace npe::detail::engine {

DramController::DramController(const device::Constants& constants)
    : cycles_per_byte_((1 - constants.dram_refresh_share()) / constants.dram_bytes_per_cycle),
      intake_cycles_per_byte_(1 / constants.dram_peak_rate()),
      queue_cycles_(constants.dram_queue_bytes * cycles_per_byte_),
      read_to_write_cycles_(constants.dram_trtw_ns * constants.clock_ghz),
      write_to_read_cycles_(constants.dram_twtr_ns * constants.clock_ghz),
      refresh_interval_cycles_(constants.dram_trefi_ns * constants.clock_ghz),
      refresh_cycles_(constants.dram_refresh_share() * refresh_interval_cycles_),
      row_change_cycles_((constants.dram_trp_ns + constants.dram_trcd_ns) * constants.clock_ghz),
      partial_write_cycles_(constants.dram_partial_write_ns * constants.clock_ghz),
      row_bytes_(static_cast<std::uint32_t>(constants.dram_row_bytes)),
      line_bytes_(static_cast<std::int64_t>(constants.dram_line_bytes)),
      next_refresh_(refresh_interval_cycles_),
      banks_(static_cast<std::size_t>(constants.dram_banks_per_channel)) {}

// A refresh that falls due lets the access under way finish first.
double DramController::refresh(double start) {
  for (; next_refresh_ <= free_; next_refresh_ += refresh_interval_cycles_)
    free_ += refresh_cycles_;
  if (start < next_refresh_) return std::max(start, free_);
  const double due = start - std::fmod(start - next_refresh_, refresh_interval_cycles_);
  next_refresh_ = due + refresh_interval_cycles_;
  return std::max(start, due + refresh_cycles_);
}

double DramController::book(bool writes, double earliest, double cycles) {
  double start = std::max(earliest, free_);
  if (start >= next_refresh_) [[unlikely]] {
    start = refresh(start);
  }
  const bool was_unused = std::exchange(is_unused_, false);
  if (std::exchange(is_writing_, writes) != writes && !was_unused) {
    // An idle bus has turned by the time that it is needed.
    const double turned = free_ + (writes ? read_to_write_cycles_ : write_to_read_cycles_);
    times_.turning_cycles += std::max(0.0, turned - start);
    start = std::max(start, turned);
  }
  (writes ? times_.writing_cycles : times_.reading_cycles) += cycles;
  return free_ = start + cycles;
}

void DramController::write_while_idle(double until) {
  const double idle_cycles = until - std::max(free_ + read_to_write_cycles_, queued_since_);
  if (idle_cycles <= 0) return;
  const double cycles = std::min(queued_cycles_, idle_cycles);
  queued_cycles_ -= cycles;
  book(true, queued_since_, cycles);
}

// Other banks open their rows while the bus is busy. Only a bank that has just served another row
// makes it wait.
double DramController::row_wait_cycles(const Address& address, double start) {
  const std::uint32_t row = address.first_byte / row_bytes_;
  // Higher bits of the address choose the bank too, or every large stride would meet just one.
  const auto count = static_cast<std::uint32_t>(banks_.size());
  std::uint32_t digits = row;
  for (std::uint32_t rest = row / count; count > 1 && rest > 0; rest /= count) digits += rest;
  Bank& bank = banks_[digits % count];
  const bool conflicts = bank.row != row && bank.row != program::kNone;
  const double wait = conflicts ? std::max(0.0, bank.free + row_change_cycles_ - start) : 0;
  const auto bytes_in_row = static_cast<double>(std::min<std::int64_t>(address.bytes, row_bytes_));
  bank = {row, start + wait + (bytes_in_row * cycles_per_byte_)};
  return wait;
}

// Part of a line is read, merged and written back. Writes beside it join in; one onto the same
// bytes has to wait for that.
double DramController::merge_wait_cycles(const Address& address, double start) {
  if (address.bytes >= line_bytes_) return 0;
  const bool repeats = std::exchange(partial_address_, address.first_byte) == address.first_byte;
  const double wait = repeats ? std::max(0.0, partial_end_ - start) : 0;
  partial_end_ = start + wait + partial_write_cycles_;
  return wait;
}

double DramController::read(double bytes, double requested, double wanted, const Address& address) {
  const double earliest = std::max(requested, wanted - queue_cycles_);
  if (queued_cycles_ > 0) write_while_idle(earliest);
  double cycles = bytes * cycles_per_byte_;
  if (address.first_byte != program::kNone)
    cycles += row_wait_cycles(address, std::max(earliest, free_));
  return book(false, earliest, cycles);
}

double DramController::write(double bytes, double arrival, const Address& address) {
  if (queued_cycles_ > 0) write_while_idle(arrival);
  if (queued_cycles_ == 0) queued_since_ = arrival;
  if (address.first_byte != program::kNone) {
    const double start = std::max(arrival, free_) + queued_cycles_;
    queued_cycles_ += std::max(row_wait_cycles(address, start), merge_wait_cycles(address, start));
  }
  queued_cycles_ += bytes * cycles_per_byte_;
  const bool is_reading = !is_writing_ && free_ > arrival;
  taken_ = std::max(taken_, arrival) + (bytes * intake_cycles_per_byte_);
  if (is_reading && queued_cycles_ < queue_cycles_) return taken_;
  return std::max(taken_, book(true, arrival, std::exchange(queued_cycles_, 0)) - queue_cycles_);
}

DramTimes DramController::finish() {
  if (queued_cycles_ > 0) book(true, queued_since_, std::exchange(queued_cycles_, 0));
  return times_;
}

}  // namespace npe::detail::engine
