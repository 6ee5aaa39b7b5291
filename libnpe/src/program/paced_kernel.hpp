#pragma once

#include <algorithm>
#include <functional>

#include "device/device.hpp"
#include "npe/program_builder.hpp"

namespace npe::detail::program {

/// A kernel whose calls take fractional cycles on average, so that fitting sees a smooth cost.
class PacedKernel {
 public:
  PacedKernel(Kernel kernel, double issue_cycles, double peer_cycles, Noc noc)
      : kernel_(kernel), issue_cycles_(issue_cycles), peer_cycles_(peer_cycles), noc_(noc) {}

  Kernel* operator->() { return &kernel_; }
  Kernel& operator*() { return kernel_; }
  void spend(double cycles) { kernel_.compute(take(cycles)); }
  void turn_to_next_peer() { spend(peer_cycles_); }
  void count(std::int64_t bytes) { bytes_ += bytes; }
  /// The options of the next call, which moves `bytes`.
  TransferOptions call(std::int64_t bytes) { return call(bytes, issue_cycles_); }
  TransferOptions call(std::int64_t bytes, double cycles) {
    count(bytes);
    return {.noc = noc_, .issue_cycles = take(cycles)};
  }
  void move(bool reads, const Place& place, std::int64_t bytes) {
    std::invoke(reads ? &Kernel::read : &Kernel::write, kernel_, place, bytes, call(bytes));
  }
  std::int64_t bytes() const { return bytes_; }

 private:
  Cycle take(double cycles) {
    owed_ += cycles;
    const Cycle whole = std::max<Cycle>(0, device::whole_cycles(owed_));
    owed_ -= static_cast<double>(whole);
    return whole;
  }

  Kernel kernel_;
  double issue_cycles_;
  double peer_cycles_;
  Noc noc_;
  double owed_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace npe::detail::program
