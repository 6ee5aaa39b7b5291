#include "trace/json_records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>

#include "npe/error.hpp"
#include "support/files.hpp"

// simdjson parses whole documents, so each block is cut after a record and closed with a ']'.
// The cut is a guess, the last "}," in the block. If the piece parses, the guess was right: a cut
// inside a string or a nested value would leave it unbalanced. Otherwise an exact but slower scan
// goes through the block record by record, which also locates any damage.

namespace npe::detail::trace {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t kMaxRecordBytes = std::size_t{16} << 20U;
constexpr std::size_t kUsualRecordBytes = 1024;  // The parser grows for more.
constexpr std::size_t kMaxNesting = 64;
constexpr std::uint32_t kMaxRecords = 1'000'000'000;
constexpr std::string_view kSpace = " \t\r\n";
constexpr std::size_t kNowhere = std::string_view::npos;

// Leaves the stream at the first character that is no byte-order mark or space.
int first_character(std::ifstream& stream) {
  for (const int byte : {0xEF, 0xBB, 0xBF}) {
    if (stream.peek() == byte) stream.get();
  }
  return (stream >> std::ws).peek();
}

// Where the record that starts at `from` ends: at a ',' or ']' outside all strings and brackets.
std::size_t end_of_record(std::string_view text, std::size_t from) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = from; i < text.size(); ++i) {
    const char letter = text[i];
    if (in_string) {
      i += letter == '\\' ? 1 : 0;
      in_string = letter != '"';
    } else if (letter == '"') {
      in_string = true;
    } else if (depth <= 0 && (letter == ',' || letter == ']')) {
      return i;
    } else if (letter == '{' || letter == '[') {
      ++depth;
    } else if (letter == '}' || letter == ']') {
      --depth;
    }
  }
  return kNowhere;
}

std::size_t guess_last_separator(std::string_view text) {
  for (auto comma = text.rfind(','); comma != kNowhere && comma > 0;
       comma = text.rfind(',', comma - 1)) {
    const std::size_t before = text.find_last_not_of(kSpace, comma - 1);
    const std::size_t after = text.find_first_not_of(kSpace, comma + 1);
    if (before != kNowhere && text[before] == '}' && after != kNowhere && text[after] == '{') {
      return comma;
    }
  }
  return kNowhere;
}

class RecordReader {
 public:
  RecordReader(const fs::path& file, const RecordVisitor& visit, FilePart part)
      : file_(file), visit_(visit), part_(part), stream_(open_input(file)) {}

  void run(const Control& control, std::size_t block_bytes) {
    std::error_code unknown_size;
    if (fs::file_size(file_, unknown_size) > kMaxFileBytes && !unknown_size)
      fail("the file is larger than 64 GiB");
    const int first = first_character(stream_);
    if (first == std::char_traits<char>::eof()) fail("the file is empty");
    if (first == 0xFF || first == 0xFE) fail("the file is UTF-16; save it as UTF-8");
    if (first != '[') fail("not a JSON trace, workload or program: expected '[' or '{' first");
    if (part_.first > 0) stream_.seekg(part_.first);
    offset_ = stream_.tellg();
    if (parser_.allocate(kUsualRecordBytes, kMaxNesting) != simdjson::SUCCESS)
      throw std::bad_alloc();

    while (!closed_) {
      control.report();
      if (!read_more(
              std::min(std::max(block_bytes, text_.size()), kMaxRecordBytes + 1 - text_.size()))) {
        fail_at(1, "the file ends in the middle; it was cut short or a bracket is not closed");
      }
      if (!take_repeats() && !take_by_guess()) take_one_by_one();
      if (text_.size() > kMaxRecordBytes) fail_at(1, "a record is longer than 16 MiB");
    }
    const bool more_text =
        text_.find_first_not_of(kSpace, 1) != kNowhere ||
        (part_.last < 0 && (stream_ >> std::ws).peek() != std::char_traits<char>::eof()) ||
        (part_.last >= 0 && !at_end_);
    if (more_text) fail_at(1, "text follows the closing ']'");
  }

 private:
  bool read_more(std::size_t bytes) {
    const std::size_t kept = text_.size();
    const std::streamoff left = part_.last + 1 - offset_ - std::ssize(text_);
    const bool ends_part = part_.last >= 0 && std::cmp_less_equal(left, bytes);
    if (ends_part) bytes = left;
    text_.reserve(kept + bytes + simdjson::SIMDJSON_PADDING);
    text_.resize(kept + bytes);
    stream_.read(&text_[kept], static_cast<std::streamsize>(bytes));
    text_.resize(kept + static_cast<std::size_t>(stream_.gcount()));
    if (ends_part && text_.size() > kept) text_.back() = ']';
    at_end_ = ends_part || stream_.peek() == std::char_traits<char>::eof();
    return text_.size() > kept;
  }

  // Returns whether that leaves only a record that goes on in the next block. Where records seldom
  // repeat, this is slower than parsing them all, and so it then rests.
  bool take_repeats() {
    constexpr int kMostRestingBlocks = 64;
    constexpr std::uint32_t kMostParsedAhead = 64;
    if (!visit_.repeat || --resting_blocks_ >= 0) return false;
    const std::uint32_t count_before = count_;
    std::uint32_t parsed = 0;
    std::size_t separator = 0;
    while (2 * parsed < count_ - count_before + kMostParsedAhead) {
      const std::string_view rest = std::string_view(text_).substr(separator + 1);
      BlankValues values;
      if (const auto found = forms_.match(rest, values)) {
        visit_.repeat(found->form, values, next_index());
        separator += found->length + 1;
        continue;
      }
      const std::size_t length = RecordForms::flat_length(rest).value_or(0);
      simdjson::dom::element record;
      if (length == 0 ||
          parser_.parse(&text_[separator + 1], length, false).get(record) != simdjson::SUCCESS)
        break;
      visit_.add(record, next_index());
      if (const auto form =
              visit_.can_repeat() ? forms_.learn(rest.substr(0, length + 1)) : std::nullopt)
        visit_.keep(*form);
      ++parsed;
      separator += length + 1;
    }
    discard(separator);
    const bool is_done = text_.find('}') == kNowhere;
    const bool has_paid = 2 * parsed < count_ - count_before && text_.size() < separator;
    resting_blocks_ = last_rest_ =
        has_paid ? 0 : std::min(kMostRestingBlocks, (2 * last_rest_) + 1);
    return is_done && separator > 0;
  }

  // text_ always starts with the '[' or ',' that precedes the next record.
  bool take_by_guess() {
    const std::size_t cut = guess_last_separator(text_);
    if (cut == kNowhere) return false;
    text_[0] = '[';
    text_[cut] = ']';
    simdjson::dom::array records;
    const auto error = parser_.parse(text_.data(), cut + 1, false).get(records);
    text_[cut] = ',';
    if (error != simdjson::SUCCESS) return false;
    for (const simdjson::dom::element record : records) visit_.add(record, next_index());
    discard(cut);
    return !at_end_;  // The file's last record has no separator after it.
  }

  void take_one_by_one() {
    std::size_t separator = 0;
    while (!closed_) {
      const std::size_t start = separator + 1;
      const std::size_t end = end_of_record(text_, start);
      if (end == kNowhere) break;
      closed_ = text_[end] == ']';
      separator = end;
      if (closed_ && count_ == 0 && text_.find_first_not_of(kSpace, start) == end) break;
      simdjson::dom::element record;
      const auto error = parser_.parse(&text_[start], end - start, false).get(record);
      if (error != simdjson::SUCCESS) {
        fail_at(start, fmt::format("not valid JSON ({})", simdjson::error_message(error)));
      }
      visit_.add(record, next_index());
    }
    discard(separator);
  }

  std::uint32_t next_index() {
    if (count_ == kMaxRecords) fail("more than 1,000,000,000 records");
    return count_++;
  }

  void discard(std::size_t bytes) {
    text_.erase(0, bytes);
    offset_ += static_cast<std::streamoff>(bytes);
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw InputError(fmt::format("{}: {}", file_.filename().string(), problem));
  }

  [[noreturn]] void fail_at(std::size_t position, std::string_view problem) const {
    const std::size_t first = std::min(text_.find_first_not_of(kSpace, position), text_.size());
    std::ifstream again = open_input(file_);
    std::istreambuf_iterator<char> letter(again);
    std::int64_t line = 1;
    for (auto left = offset_ + static_cast<std::streamoff>(first);
         left > 0 && letter != std::default_sentinel; --left, ++letter) {
      line += *letter == '\n' ? 1 : 0;
    }
    fail(fmt::format("event {} (line {}): {}", count_, line, problem));
  }

  const fs::path& file_;
  const RecordVisitor& visit_;
  FilePart part_;
  std::ifstream stream_;
  simdjson::dom::parser parser_;
  std::string text_;
  std::streamoff offset_ = 0;  // Of text_ in the file.
  std::uint32_t count_ = 0;
  RecordForms forms_;
  int resting_blocks_ = 0;
  int last_rest_ = 0;
  bool at_end_ = false;
  bool closed_ = false;
};

}  // namespace

void for_each_record(const fs::path& file, const RecordVisitor& visit, const Control& control,
                     std::size_t block_bytes, FilePart part) {
  RecordReader(file, visit, part).run(control, block_bytes);
}

std::vector<FilePart> guess_parts(const fs::path& file, std::size_t count) {
  constexpr std::size_t kSampleBytes = 8192;
  std::ifstream stream = open_input(file);
  const std::streamoff size = stream.seekg(0, std::ios::end).tellg();
  std::vector<FilePart> parts{{}};
  for (std::size_t i = 1; i < count; ++i) {
    const auto from = static_cast<std::streamoff>(size / count * i);
    std::string sample(kSampleBytes, ' ');
    stream.clear();
    stream.seekg(from).read(sample.data(), std::ssize(sample));
    // Objects inside a record, such as a scatter's targets, have no timestamp.
    const std::size_t stamp = sample.rfind("\"timestamp\"");
    std::size_t cut = guess_last_separator(std::string_view(sample).substr(0, stamp));
    while (cut != kNowhere && end_of_record(sample, cut + 1) < stamp) {
      cut = guess_last_separator(std::string_view(sample).substr(0, cut));
    }
    if (cut == kNowhere || from + static_cast<std::streamoff>(cut) <= parts.back().first) continue;
    parts.back().last = from + static_cast<std::streamoff>(cut);
    parts.push_back({parts.back().last, -1});
  }
  return parts;
}

bool holds_json_object(const fs::path& file) {
  std::ifstream stream = open_input(file);
  const int first = first_character(stream);
  return first == '{' || first == '/';  // Hand-written files may begin with a comment.
}

}  // namespace npe::detail::trace
