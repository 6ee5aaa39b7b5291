#include "writers/text_sink.hpp"

#include <zstd.h>

#include <nlohmann/json.hpp>

#include "npe/error.hpp"

namespace npe::detail::writers {
namespace {

constexpr std::size_t kPlainBufferBytes = std::size_t{1} << 18U;
// ttnn-visualizer needs each frame's size in its header, so a frame is compressed at once. Frames
// are large because many other readers stop after the first.
constexpr std::size_t kFrameBytes = std::size_t{64} << 20U;

}  // namespace

void TextSink::next_item() {
  const char last = buffer_[buffer_.size() - 1];
  write_out_if_full();
  if (last != '[' && last != '{') buffer_.push_back(',');
}

void TextSink::write_out_if_full() {
  if (buffer_.size() >= (compress_ ? kFrameBytes : kPlainBufferBytes)) flush();
}

void TextSink::flush() {
  if (compress_) {
    std::string frame(ZSTD_compressBound(buffer_.size()), '\0');
    const std::size_t size =
        ZSTD_compress(frame.data(), frame.size(), buffer_.data(), buffer_.size(), 1);
    if (ZSTD_isError(size) != 0) throw OutputError(ZSTD_getErrorName(size));
    file_.write({frame.data(), size});
  } else {
    file_.write({buffer_.data(), buffer_.size()});
  }
  buffer_.clear();
}

void TextSink::commit() {
  flush();
  file_.commit();
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace npe::detail::writers
