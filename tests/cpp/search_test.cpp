#include "../../benchmarks/chains.hpp"
#include "catch.hpp"
#include "search/allocator.hpp"

namespace npe::chains {
namespace {

TEST_CASE("the search is as good as trying every combination, and stays within L1") {
  const npe::Target target(npe::Device("N150"));
  const Outcome found = compare(seeded_chain(3, target, {64}), 100'000);
  CHECK(found.combinations > 100);
  CHECK(found.least_ns < found.given_ns);
  CHECK(found.searched_ns <= 1.02 * found.least_ns);
  CHECK(found.fits);
}

TEST_CASE("a tensor takes the first hole from the top of L1 that holds it") {
  Allocator l1;
  const std::size_t first = l1.allocate(100, 0);
  CHECK(l1.allocate(50, 1) == 100);
  l1.free(first);
  // 120 bytes do not fit the hole of 100, so they go below the 50. Then 80 do fit.
  CHECK(l1.allocate(120, 2) == 150);
  CHECK(l1.allocate(80, 3) == 0);
  CHECK(l1.depth() == std::pair<std::int64_t, std::size_t>(270, 2));
}

}  // namespace
}  // namespace npe::chains
