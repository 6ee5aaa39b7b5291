#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npe::detail::inline support {

bool equal_ignoring_case(std::string_view left, std::string_view right);

/// The known name that `word` is a slip for, if any is near enough.
std::optional<std::string_view> likely_meant(std::string_view word,
                                             const std::vector<std::string_view>& known);

/// "did you mean 'x'?" where one of `known` is close to `word`, else the list of all of them.
std::string suggestion(std::string_view word, const std::vector<std::string_view>& known);

}  // namespace npe::detail::inline support
