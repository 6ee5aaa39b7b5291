#include "trace/record_forms.hpp"

#include <algorithm>
#include <cstring>

namespace npe::detail::trace {
namespace {

constexpr std::array<std::string_view, kBlanks> kBlankKeys{"timestamp", "sx", "sy",
                                                           "dx",        "dy", "num_bytes"};
// A larger number is left to the parser, which names it.
constexpr BlankValues kHighestValues{INT64_MAX, INT16_MAX, INT16_MAX,
                                     INT16_MAX, INT16_MAX, 1 << 30};
constexpr std::size_t kMostDigits = 18;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

}  // namespace

// Returns 0 if the text has another form.
inline std::size_t RecordForms::length_as(const Form& form, std::string_view text,
                                          BlankValues& values) {
  if (text.size() < form.text.size()) return 0;
  std::size_t spare_bytes = text.size() - form.text.size();
  const char* next = text.data();
  std::string_view fixed = form.text;
  values.fill(-1);
  for (const auto [text_before, blank] : form.gaps) {
    if (std::memcmp(next, fixed.data(), text_before) != 0) return 0;
    next += text_before;
    fixed.remove_prefix(text_before);
    const std::size_t most = std::min(spare_bytes, kMostDigits);
    std::size_t digits = 0;
    std::int64_t value = 0;
    for (; digits < most && is_digit(next[digits]); ++digits)
      value = (value * 10) + (next[digits] - '0');
    if (digits == 0 || (digits > 1 && *next == '0') || value > kHighestValues[blank]) return 0;
    values[blank] = value;
    next += digits;
    spare_bytes -= digits;
  }
  return std::memcmp(next, fixed.data(), fixed.size()) == 0 ? text.size() - spare_bytes : 0;
}

void RecordForms::note_use(std::uint32_t form) { latest_ = forms_[latest_].successor = form; }

std::optional<RecordForms::Match> RecordForms::match(std::string_view text, BlankValues& values) {
  if (forms_.empty()) return std::nullopt;
  const std::uint32_t likeliest = forms_[latest_].successor;
  std::uint32_t form = likeliest;
  std::size_t length = length_as(forms_[form], text, values);
  // A processor's forms were learnt together, so the others are tried from near the latest on.
  const auto count = static_cast<std::uint32_t>(forms_.size());
  for (std::uint32_t turn = 0; length == 0 && turn < count; ++turn) {
    form = (latest_ + (turn % 2 == 0 ? count - (turn / 2) : (turn + 1) / 2)) % count;
    if (form != likeliest) length = length_as(forms_[form], text, values);
  }
  if (length == 0) return std::nullopt;
  note_use(form);
  return Match{form, length - 1};
}

std::optional<std::size_t> RecordForms::flat_length(std::string_view text) {
  constexpr std::size_t kLongestRecord = 2048;
  const std::size_t close = text.substr(0, kLongestRecord).find('}');
  if (close == std::string_view::npos || !text.substr(close).starts_with("},")) return std::nullopt;
  return close + 1;
}

std::optional<std::uint32_t> RecordForms::learn(std::string_view record) {
  // An escape could make other text pass for a key, and of two equal keys only the last holds.
  if (record.find('\\') != std::string_view::npos) return std::nullopt;
  std::array<bool, kBlanks> is_seen{};
  Form form;
  std::size_t copied = 0;
  for (std::size_t quote = record.find('"'); quote != std::string_view::npos;) {
    const std::size_t closing = record.find('"', quote + 1);
    const auto* const key =
        std::ranges::find(kBlankKeys, record.substr(quote + 1, closing - quote - 1));
    quote = record.find('"', closing + 1);
    const std::size_t colon = record.find_first_not_of(" \t\r\n", closing + 1);
    if (key == kBlankKeys.end() || record[colon] != ':') continue;
    const auto blank = static_cast<Blank>(key - kBlankKeys.begin());
    if (std::exchange(is_seen[blank], true)) return std::nullopt;
    const std::size_t first = record.find_first_not_of(" \t\r\n", colon + 1);
    const std::size_t last = record.find_first_not_of("0123456789", first);
    if (last == first || record[last] == '.' || std::tolower(record[last]) == 'e') continue;
    form.gaps.push_back({static_cast<std::uint32_t>(first - copied), blank});
    form.text += record.substr(copied, first - copied);
    copied = last;
  }
  form.text += record.substr(copied);
  const std::uint32_t id = form.successor = learnt_++ % kMostForms;
  forms_.resize(std::max<std::size_t>(forms_.size(), id + 1));
  forms_[id] = std::move(form);
  note_use(id);
  return id;
}

}  // namespace npe::detail::trace
