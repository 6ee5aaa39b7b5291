#include "support/disk_cache.hpp"

#include <fmt/format.h>
#include <zstd.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "npe/error.hpp"
#include "support/files.hpp"

namespace npe::detail::inline support {
namespace {

constexpr std::uintmax_t kUsualCacheMegabytes = 128;
// Each has an equal share of the limit, so that a write need look through only one.
constexpr unsigned kCacheFolders = 64;
constexpr std::uintmax_t kDiskBlockBytes = 4096;
constexpr std::size_t kLargestEntryBytes = std::size_t{1} << 28U;
constexpr std::string_view kEntryEnding = ".npe-cache";

std::string_view setting(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text ? text : "";
}

std::uintmax_t cache_limit_bytes() {
  const std::string text(setting("NPE_CACHE_MB"));
  std::uint32_t megabytes = kUsualCacheMegabytes;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  if (!text.empty() && (error != std::errc() || *end != '\0'))
    throw InputError("NPE_CACHE_MB must be a whole number of megabytes, or 0 for no cache");
  return std::uintmax_t{megabytes} * 1'000'000;
}

// Empty if there is none.
std::filesystem::path cache_folder() {
  if (cache_limit_bytes() == 0) return {};
  if (const std::string_view own = setting("NPE_CACHE_DIR"); !own.empty()) return own;
  std::filesystem::path base = setting("XDG_CACHE_HOME");
  if (!base.is_absolute()) base = std::filesystem::path(setting("HOME")) / ".cache";
  return base.is_absolute() ? base / "libnpe" : std::filesystem::path();
}

std::string entry_name(std::string_view key) {
  return digest_of(fmt::format("{}{}", build_id(), key));
}

std::filesystem::path entry_file(const std::filesystem::path& folder, const std::string& name) {
  return folder / fmt::format("{:02}", std::hash<std::string>()(name) % kCacheFolders) /
         fmt::format("{}{}", name, kEntryEnding);
}

// Deletes the entries that were used longest ago, and nothing that is no entry.
void shrink_folder(const std::filesystem::path& folder, std::uintmax_t limit_bytes) {
  std::vector<std::pair<std::filesystem::path, std::uintmax_t>> entries;
  std::uintmax_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    std::error_code is_gone;
    const std::uintmax_t blocks = (file.file_size(is_gone) / kDiskBlockBytes) + 1;
    if (is_gone || file.path().extension() != kEntryEnding) continue;
    bytes += entries.emplace_back(file.path(), blocks * kDiskBlockBytes).second;
  }
  if (bytes <= limit_bytes) return;
  std::multimap<std::filesystem::file_time_type, std::size_t> by_age;
  std::error_code ignored;
  for (std::size_t i = 0; i < entries.size(); ++i)
    by_age.emplace(std::filesystem::last_write_time(entries[i].first, ignored), i);
  for (auto oldest = by_age.begin(); bytes > limit_bytes; ++oldest) {
    std::filesystem::remove(entries[oldest->second].first, ignored);
    bytes -= entries[oldest->second].second;
  }
}

}  // namespace

// FNV-1a, of 128 bits.
std::string digest_of(std::string_view bytes) {
  constexpr __uint128_t kPrime = (__uint128_t{1} << 88U) + 0x13B;
  __uint128_t hash = (__uint128_t{0x6C62272E07BB0142} << 64U) + 0x62B821756295C58D;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * kPrime;
  return fmt::format("{:032x}", hash);
}

std::optional<std::string> load_from_cache(std::string_view key) {
  const std::filesystem::path folder = cache_folder();
  if (folder.empty()) return std::nullopt;
  const std::string name = entry_name(key);
  const std::filesystem::path file = entry_file(folder, name);
  std::error_code error;
  const std::uintmax_t file_bytes = std::filesystem::file_size(file, error);
  if (error || file_bytes > kLargestEntryBytes) return std::nullopt;
  std::string packed(file_bytes, 0);
  std::ifstream(file, std::ios::binary).read(packed.data(), std::ssize(packed));
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > kLargestEntryBytes) return std::nullopt;
  std::string bytes(size, 0);
  if (ZSTD_decompress(bytes.data(), size, packed.data(), packed.size()) != size ||
      !bytes.starts_with(name))
    return std::nullopt;
  std::filesystem::last_write_time(file, std::filesystem::file_time_type::clock::now(), error);
  return bytes.substr(name.size());
}

void store_in_cache(std::string_view key, std::string_view bytes) {
  const std::filesystem::path folder = cache_folder();
  if (folder.empty()) return;
  const std::string name = entry_name(key);
  const std::string content = name + std::string(bytes);
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(content.size()), 0);
  const std::size_t size =
      ZSTD_compress2(zstd.get(), packed.data(), packed.size(), content.data(), content.size());
  if (ZSTD_isError(size) != 0) return;
  const std::filesystem::path file = entry_file(folder, name);
  try {
    // The entries tell the shapes of the user's model.
    if (std::filesystem::create_directories(file.parent_path()))
      std::filesystem::permissions(file.parent_path(), std::filesystem::perms::owner_all);
    write_file(file, std::string_view(packed).substr(0, size));
    shrink_folder(file.parent_path(), cache_limit_bytes() / kCacheFolders);
  } catch (const std::filesystem::filesystem_error&) {
    return;
  } catch (const OutputError&) {
    return;
  }
}

}  // namespace npe::detail::inline support
