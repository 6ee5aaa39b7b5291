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
  for (const char* ending : {".csv", ".tsv", ".csv.gz", ".tsv.gz"}) {
    add_files(root, "ops_perf_results", ending, reports);
    add_files<fs::recursive_directory_iterator>(root / "reports", "ops_perf_results", ending,
                                                reports);
  }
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
  if (!fs::is_directory(path, error)) {
    const std::string name = lower_case(path.filename().string());
    const std::string extension = fs::path(name).extension().string();
    const bool is_table = extension == ".csv" || extension == ".tsv" || is_workbook(extension) ||
                          (extension == ".gz" && !name.ends_with(".json.gz"));
    return is_table ? std::optional(path) : std::nullopt;
  }
  std::vector<fs::path> traces;
  for (const fs::path& folder : {path, path / ".logs"})
    add_files(folder, "noc_trace", ".json", traces);
  const std::optional<fs::path> report = traces.empty() ? find_report(path) : std::nullopt;
  // The device report lists no tensors, so it only ever goes with traces.
  return report && report->filename().string().starts_with("ops_perf_results") ? report
                                                                               : std::nullopt;
}

}  // namespace npe::detail::importers
