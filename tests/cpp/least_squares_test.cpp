#include "calibration/least_squares.hpp"

#include "catch.hpp"

namespace npe::detail {

TEST_CASE("a line is recovered in spite of an outlier") {
  const std::vector<double> measured{3, 5, 7, 90, 11, 13, 15};  // 3 + 2x, but for one.
  const std::vector<std::size_t> all{0, 1, 2, 3, 4, 5, 6};
  const auto residuals = [&](const std::vector<double>& line,
                             const std::vector<std::size_t>& indices) {
    std::vector<double> errors;
    errors.reserve(indices.size());
    for (const std::size_t x : indices)
      errors.push_back(line[0] + (line[1] * static_cast<double>(x)) - measured[x]);
    return errors;
  };
  const auto line =
      calibration::fit_least_squares({{0, 1, -100, 100, all}, {0, 1, -100, 100, all}},
                                     std::vector<double>(all.size(), 1), 0.02, residuals, 20);
  CHECK(line[0] == Approx(3).margin(0.05));
  CHECK(line[1] == Approx(2).margin(0.02));
}

}  // namespace npe::detail
