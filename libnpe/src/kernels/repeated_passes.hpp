#pragma once

#include <cmath>

#include "kernels/kernel_set.hpp"

namespace npe::detail::kernels {

/// Passes that a compute kernel runs again and again, costed once. Copy it for each core.
class RepeatedPasses {
 public:
  RepeatedPasses(OpCosts& cost, const std::vector<Pass>& passes) {
    std::set<std::string_view> names;
    for (const Pass& pass : passes) {
      if (pass.tiles == 0) continue;
      cycles_ += cost.cycles_of(pass) + cost("pass");
      if (names.insert(pass.name).second) fetch_cycles_ += cost("pass.first");
    }
  }

  /// A sample of a long op may run a fraction of them.
  void run(ComputeKernel& kernel, double times = 1) {
    if (times > 0) kernel.spend((times * cycles_) + std::exchange(fetch_cycles_, 0));
  }

 private:
  double cycles_ = 0;
  double fetch_cycles_ = 0;
};

/// Turns fractions into whole counts whose sum stays nearest to theirs.
class WholeCounts {
 public:
  std::int64_t take(double amount) {
    owed_ += amount;
    const std::int64_t whole = std::max<std::int64_t>(0, std::llround(owed_));
    owed_ -= as_real(whole);
    return whole;
  }

 private:
  double owed_ = 0;
};

/// The largest block that the registers hold, and that divides `tiles`.
inline std::int64_t register_block(const Launch& op, std::int64_t tiles) {
  return divisors_of(std::max<std::int64_t>(1, tiles), op.register_tiles()).front();
}

}  // namespace npe::detail::kernels
