#include "support/files.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "npe/error.hpp"

namespace npe::detail::inline support {
namespace fs = std::filesystem;
namespace {

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void fail_to_write(const fs::path& path, std::error_code error) {
  throw OutputError(fmt::format("cannot write {}: {}", path.string(), error.message()));
}

}  // namespace

std::ifstream open_input(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  stream.peek();  // A folder opens, and fails only when it is read.
  if (!stream.is_open() || stream.bad()) {
    throw InputError(fmt::format("cannot read {}: {}", file.string(), last_error().message()));
  }
  stream.clear();
  return stream;
}

AtomicFile::AtomicFile(fs::path file)
    : file_(std::move(file)),
      draft_(file_.parent_path() / fmt::format(".npe-{:08x}.part", std::random_device{}())),
      stream_(draft_, std::ios::binary) {
  check();
  std::error_code error;  // A private file stays private when it is replaced.
  if (const fs::file_status old = fs::status(file_, error); fs::is_regular_file(old))
    fs::permissions(draft_, old.permissions(), error);
}

AtomicFile::~AtomicFile() {
  std::error_code ignored;
  fs::remove(draft_, ignored);
}

void AtomicFile::check() const {
  if (!stream_) fail_to_write(file_, last_error());
}

void AtomicFile::write(std::string_view bytes) {
  stream_.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  check();
}

void AtomicFile::commit() {
  stream_.close();
  check();
  std::error_code error;
  fs::rename(draft_, file_, error);
  if (error) fail_to_write(file_, error);
}

void write_file(const fs::path& file, std::string_view bytes) {
  AtomicFile output(file);
  output.write(bytes);
  output.commit();
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail_to_write(folder, error);
}

}  // namespace npe::detail::inline support
