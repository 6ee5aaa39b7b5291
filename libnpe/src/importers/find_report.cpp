#include <algorithm>

#include "importers/ops_report.hpp"
#include "support/text.hpp"

namespace npe::detail::importers {
namespace fs = std::filesystem;
namespace {

// A folder that cannot be read holds none.
template <class Walk = fs::directory_iterator>
void add_files(const fs::path& folder, std::string_view start, std::string_view end,
               std::vector<fs::path>& found) {
  std::error_code error;
  for (Walk entry(folder, error); entry != Walk(); entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name.starts_with(start) && name.ends_with(end)) found.push_back(entry->path());
  }
}

}  // namespace

std::optional<fs::path> find_report(const fs::path& path) {
  std::error_code error;
  const fs::path start = fs::absolute(path, error);
  fs::path folder = fs::is_directory(start, error) ? start : start.parent_path();
  while (folder.has_relative_path() && (folder.filename().empty() || folder.filename() == "."))
    folder = folder.parent_path();
  const fs::path root = folder.filename() == ".logs" ? folder.parent_path() : folder;
  std::vector<fs::path> reports;
  add_files(root, "ops_perf_results", ".csv", reports);
  add_files<fs::recursive_directory_iterator>(root / "reports", "ops_perf_results", ".csv",
                                              reports);
  if (reports.empty()) {
    for (const fs::path& beside : {folder, root / ".logs"})
      add_files(beside, "cpp_device_perf_report.csv", ".csv", reports);
  }
  if (reports.empty()) return std::nullopt;
  return std::ranges::max(reports, {}, [&](const fs::path& file) {
    return std::pair(fs::last_write_time(file, error), file.filename());
  });
}

std::optional<fs::path> report_to_model(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(path, error))
    return equal_ignoring_case(path.extension().string(), ".csv") ? std::optional(path)
                                                                  : std::nullopt;
  std::vector<fs::path> ops;
  add_files(path, "", ".json", ops);
  add_files(path / ".logs", "noc_trace", ".json", ops);
  return ops.empty() ? find_report(path) : std::nullopt;
}

}  // namespace npe::detail::importers
