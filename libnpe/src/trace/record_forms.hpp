#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npe::detail::trace {

/// The numbers that may differ between records of one form.
enum Blank : std::uint8_t { kTimestamp, kSx, kSy, kDx, kDy, kNumBytes, kBlanks };
using BlankValues = std::array<std::int64_t, kBlanks>;  ///< Negative where a form has no blank.

/// A trace's records are a few texts with other numbers in them. This knows a record by that text,
/// which is several times faster than parsing it.
class RecordForms {
 public:
  static constexpr std::uint32_t kMostForms = 64;

  struct Match {
    std::uint32_t form = 0;
    std::size_t length = 0;  ///< Without the comma.
  };

  /// Of the record that `text` starts with, if it has a known form and a comma after it.
  std::optional<Match> match(std::string_view text, BlankValues& values);

  /// The length of the record that `text` starts with, if it looks like a flat object before a
  /// comma. Only parsing it tells.
  static std::optional<std::size_t> flat_length(std::string_view text);

  /// Takes the form of a valid, flat record with its comma, if need be in place of the oldest.
  /// Returns its id, or nothing if its text could mislead.
  std::optional<std::uint32_t> learn(std::string_view record);

 private:
  struct Form {
    std::string text;  // Without the numbers.
    struct Gap {
      std::uint32_t text_before = 0;  // Since the last gap.
      Blank blank = kTimestamp;
    };
    std::vector<Gap> gaps;
    std::uint32_t successor = 0;  // The form that came next last time.
  };

  static std::size_t length_as(const Form& form, std::string_view text, BlankValues& values);
  void note_use(std::uint32_t form);

  std::vector<Form> forms_;
  std::uint32_t latest_ = 0;
  std::uint32_t learnt_ = 0;
};

}  // namespace npe::detail::trace
