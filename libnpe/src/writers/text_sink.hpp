#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "support/files.hpp"

namespace npe::detail::writers {

/// Streams text into a file that appears only when it is complete, plain or as zstd.
class TextSink {
 public:
  TextSink(const std::filesystem::path& file, bool compress) : file_(file), compress_(compress) {}

  void put(std::string_view text) { buffer_.append(text); }

  template <class... Values>
  void print(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(fmt::appender(buffer_), format, std::forward<Values>(values)...);
  }

  /// Starts a list's next item: a comma, unless it is the first. Writes out a full buffer.
  void next_item();
  void write_out_if_full();
  void commit();

 private:
  void flush();

  AtomicFile file_;
  bool compress_;
  fmt::memory_buffer buffer_;
};

/// `text` as a JSON string, quotes included.
std::string json_string(std::string_view text);

}  // namespace npe::detail::writers
