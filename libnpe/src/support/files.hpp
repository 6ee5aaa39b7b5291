#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

namespace npe::detail::inline support {

/// Opens a file for reading, or throws an InputError that says why it cannot.
std::ifstream open_input(const std::filesystem::path& file);

/// A file that appears under its name only when commit() succeeds. Throws OutputError.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path file);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  void check() const;

  std::filesystem::path file_;
  std::filesystem::path draft_;
  std::ofstream stream_;
};

void write_file(const std::filesystem::path& file, std::string_view bytes);
void make_folder(const std::filesystem::path& folder);

}  // namespace npe::detail::inline support
