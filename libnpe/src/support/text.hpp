#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "npe/error.hpp"

namespace npe::detail::inline support {

bool equal_ignoring_case(std::string_view left, std::string_view right);

std::string lower_case(std::string_view text);

/// The position of `word` among `known`, in any letter case. Throws InputError, with a suggestion.
std::size_t position_among(std::string_view word, const std::vector<std::string_view>& known);

/// Gives the checks that know no file the place that they are about.
template <class Check>
void at_place(std::string_view place, const Check& check) {
  try {
    check();
  } catch (const InputError& error) {
    if (place.empty()) throw;
    throw InputError(std::string(place) + ": " + error.what());
  }
}

/// The known name that `word` is a slip for, if any is near enough.
std::optional<std::string_view> likely_meant(std::string_view word,
                                             const std::vector<std::string_view>& known);

/// "did you mean 'x'?" where one of `known` is close to `word`, else the list of all of them.
std::string suggestion(std::string_view word, const std::vector<std::string_view>& known);

}  // namespace npe::detail::inline support
