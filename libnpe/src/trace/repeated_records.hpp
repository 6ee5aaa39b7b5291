#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npe::detail::trace {

/// Kernels loop, so most of a trace's records differ from an earlier one only in their timestamp.
/// This knows such records by their text, which is several times faster than parsing them.
class RepeatedRecords {
 public:
  static constexpr std::uint32_t kPatterns = 512;

  struct Match {
    std::uint32_t pattern = 0;
    std::int64_t time = 0;
    std::size_t length = 0;
    bool is_known = false;
  };

  /// Of the record that `text` starts with. Nothing unless it is a flat object before a comma.
  std::optional<Match> match(std::string_view text) {
    std::optional<Match> found = match_pattern(patterns_[latest_].successor, text);
    if (!found) found = look_up(text);
    if (found) latest_ = patterns_[latest_].successor = found->pattern;
    return found;
  }

  /// Keeps the record that match() has just not known, in place of another.
  void learn() {
    patterns_[latest_].before = before_;
    patterns_[latest_].after = after_;
  }

 private:
  struct Pattern {
    std::string before;  // The timestamp's digits.
    std::string after;
    std::uint32_t successor = 0;  // The pattern that came next last time.
  };

  // Takes the plain number that `text` starts with.
  static std::optional<std::int64_t> take_number(std::string_view& text) {
    constexpr std::size_t kMostDigits = 18;
    std::int64_t number = 0;
    std::size_t digits = 0;
    const std::size_t most = std::min(text.size(), kMostDigits);
    for (; digits < most && text[digits] >= '0' && text[digits] <= '9'; ++digits)
      number = (number * 10) + (text[digits] - '0');
    if (digits == 0 || text[0] == '0') return std::nullopt;
    text.remove_prefix(digits);
    return number;
  }

  std::optional<Match> match_pattern(std::uint32_t id, std::string_view text) const {
    const Pattern& pattern = patterns_[id];
    if (pattern.before.empty() || !text.starts_with(pattern.before)) return std::nullopt;
    std::string_view rest = text.substr(pattern.before.size());
    const auto time = take_number(rest);
    if (!time || !rest.starts_with(pattern.after)) return std::nullopt;
    return Match{id, *time, text.size() - rest.size() + pattern.after.size() - 1, true};
  }

  std::optional<Match> look_up(std::string_view text) {
    constexpr std::string_view kKey = "\"timestamp\":";
    constexpr std::size_t kLongestRecord = 2048;
    const std::size_t close = text.substr(0, kLongestRecord).find('}');
    if (close == std::string_view::npos || !text.substr(close).starts_with("},"))
      return std::nullopt;
    const std::string_view record = text.substr(0, close + 2);
    const std::size_t key = record.rfind(kKey);
    // An escape could make other text pass for the key.
    if (key == std::string_view::npos || record.find('\\') != std::string_view::npos)
      return std::nullopt;
    before_ = record.substr(0, record.find_first_not_of(' ', key + kKey.size()));
    after_ = record.substr(before_.size());
    const auto time = take_number(after_);
    if (!time || std::string_view(",} \r\n").find(after_.front()) == std::string_view::npos)
      return std::nullopt;
    const std::hash<std::string_view> hash;
    const auto id = static_cast<std::uint32_t>((hash(before_) + hash(after_)) % kPatterns);
    return Match{id, *time, close + 1,
                 patterns_[id].before == before_ && patterns_[id].after == after_};
  }

  std::vector<Pattern> patterns_ = std::vector<Pattern>(kPatterns);
  std::uint32_t latest_ = 0;
  std::string_view before_;  // Of the record that was looked up last.
  std::string_view after_;
};

}  // namespace npe::detail::trace
