#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>

#include "npe/error.hpp"
#include "support/files.hpp"

namespace npe::detail::trace {

/// The lines of a table that hold anything, without a copy of each.
class Lines {
 public:
  explicit Lines(const std::filesystem::path& file) : stream_(open_input(file)) {}

  /// Goes to the first line that starts at this byte or later. Only before next(), and not to 0.
  void seek(std::streamoff byte) {
    stream_.seekg(offset_ = byte - 1);
    take_line();
  }

  /// False at the file's end, and at a line that starts at the byte `end` or later.
  bool next(std::streamoff end = INT64_MAX) {
    while (offset_ < end) {
      ++number;
      if (!take_line()) return false;
      if (text.find_first_not_of(", \t\r") != std::string_view::npos) return true;
    }
    return false;
  }

  /// Where the next line starts.
  std::streamoff offset() const { return offset_; }

  std::string_view text;    ///< Lasts until the next line.
  std::int64_t number = 0;  ///< Of that line, from 1 where reading began.

 private:
  static constexpr std::size_t kLongestBytes = std::size_t{1} << 16U;

  bool take_line() {
    std::size_t length = unread_.find('\n');
    if (length == std::string_view::npos) {
      std::char_traits<char>::move(buffer_.data(), unread_.data(), unread_.size());
      stream_.read(&buffer_[unread_.size()], std::ssize(buffer_) - std::ssize(unread_));
      unread_ = {buffer_.data(), unread_.size() + static_cast<std::size_t>(stream_.gcount())};
      if (unread_.empty()) return false;
      length = std::min(unread_.find('\n'), unread_.size());
      if (length == kLongestBytes) throw InputError("a line is longer than 64 KiB");
    }
    text = unread_.substr(0, length);
    unread_.remove_prefix(std::min(length + 1, unread_.size()));
    offset_ += static_cast<std::streamoff>(length + 1);
    return true;
  }

  std::ifstream stream_;
  std::string buffer_ = std::string(kLongestBytes, ' ');
  std::string_view unread_;
  std::streamoff offset_ = 0;  // Of unread_ in the file.
};

}  // namespace npe::detail::trace
