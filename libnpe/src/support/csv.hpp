#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace npe::detail::inline support {

using CsvRow = std::function<void(std::size_t line, const std::vector<std::string>& cells)>;

/// Streams a table in UTF-8, perhaps gzipped: first its header, which is the first line that names
/// one of `key_columns`, and then each row that is not empty. The header shows whether commas,
/// semicolons or tabs separate the cells. Throws InputError.
void read_csv(const std::filesystem::path& file, const std::vector<std::string_view>& key_columns,
              const CsvRow& on_header, const CsvRow& on_row);

}  // namespace npe::detail::inline support
