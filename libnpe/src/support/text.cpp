#include "support/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace npe::detail::inline support {
namespace {

bool same_letter(unsigned char left, unsigned char right) {
  return std::tolower(left) == std::tolower(right);
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (same_letter(letter, to[i - 1]) ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, same_letter);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& one : lower) one = one >= 'A' && one <= 'Z' ? static_cast<char>(one - 'A' + 'a') : one;
  return lower;
}

std::size_t position_among(std::string_view word, const std::vector<std::string_view>& known) {
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (equal_ignoring_case(word, known[i])) return i;
  }
  throw InputError(fmt::format("unknown value '{}'; {}", word, suggestion(word, known)));
}

std::optional<std::string_view> likely_meant(std::string_view word,
                                             const std::vector<std::string_view>& known) {
  // A name that the word begins is nearer than any that needs two edits.
  const auto distance = [&](std::string_view other) {
    return word.size() > 2 && other.starts_with(word) ? 1 : edit_distance(word, other);
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest == known.end() || distance(*nearest) > (nearest->size() + 2) / 3) return std::nullopt;
  return *nearest;
}

std::string suggestion(std::string_view word, const std::vector<std::string_view>& known) {
  if (const auto meant = likely_meant(word, known))
    return fmt::format("did you mean '{}'?", *meant);
  return fmt::format("expected one of: {}", fmt::join(known, ", "));
}

}  // namespace npe::detail::inline support
