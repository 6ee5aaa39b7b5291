#pragma once

#include <charconv>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

// Looks at a trace file without reading it all.
namespace npe::detail::trace {

struct FileEnds {
  std::string head;
  std::string tail;
  std::streamsize size = 0;
};

/// Each end has `bytes`, or the whole file. Nothing if it has no size.
inline std::optional<FileEnds> read_ends(const std::filesystem::path& file, std::streamsize bytes) {
  std::error_code error;
  const auto size = static_cast<std::streamsize>(std::filesystem::file_size(file, error));
  if (error) return std::nullopt;
  std::ifstream stream;
  stream.rdbuf()->pubsetbuf(nullptr, 0);
  stream.open(file, std::ios::binary);
  bytes = std::min(size, bytes);
  FileEnds ends{std::string(bytes, ' '), std::string(bytes, ' '), size};
  stream.read(ends.head.data(), bytes).seekg(size - bytes).read(ends.tail.data(), bytes);
  return ends;
}

/// The number after the key that ends at `key_end`; 0 if there is none.
template <class Number>
Number number_at(std::string_view text, std::size_t key_end) {
  const std::size_t at = text.find_first_not_of(": \t\r\n", key_end);
  Number number = 0;
  if (at != std::string_view::npos)
    std::from_chars(text.data() + at, text.data() + text.size(), number);
  return number;
}

}  // namespace npe::detail::trace
