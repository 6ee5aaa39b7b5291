// The search against trying every combination, on seeded chains of up to five ops.
//
//   npe_chains [FIRST_SEED [COUNT]]

#include "chains.hpp"

#include <fmt/format.h>

int main(int count, char** words) try {
  const std::uint32_t first = count > 1 ? std::stoul(words[1]) : 1;
  const std::uint32_t chains = count > 2 ? std::stoul(words[2]) : 50;
  const std::array targets{npe::Target(npe::Device("N150")), npe::Target(npe::Device("P150"))};
  double worst = 0;
  int overflows = 0;
  for (std::uint32_t seed = first; seed < first + chains; ++seed) {
    // Two of three chains have so little of L1 that their tensors compete for it.
    constexpr std::array kRoomBytes{1'300'000, 200'000, 120'000};
    const npe::chains::Outcome one = npe::chains::compare(
        npe::chains::seeded_chain(seed, targets[seed % 2], {256, 512, 1024}), kRoomBytes[seed % 3]);
    const double excess_pct = 100 * ((one.searched_ns / one.least_ns) - 1);
    worst = std::max(worst, excess_pct);
    overflows += one.fits ? 0 : 1;
    fmt::print("seed {}: {:.1f} to {:.1f} us; the best of {:.2g} is {:.1f} ({:+.2f}%)\n", seed,
               one.given_ns / 1000, one.searched_ns / 1000, one.combinations, one.least_ns / 1000,
               excess_pct);
  }
  fmt::print("At worst {:.2f}% slower than the best; {} exceed L1\n", worst, overflows);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
