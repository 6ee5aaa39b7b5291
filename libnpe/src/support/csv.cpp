#include "support/csv.hpp"

#include <csv.h>
#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <optional>
#include <utility>

#include "npe/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace npe::detail::inline support {
namespace {

constexpr std::size_t kMostRowBytes = std::size_t{4} << 20U;

// libcsv's parser. Its callbacks only collect, since no exception may pass through them.
class CellParser {
 public:
  explicit CellParser(char delimiter) {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, delimiter);
  }
  CellParser(const CellParser&) = delete;
  CellParser& operator=(const CellParser&) = delete;
  ~CellParser() { csv_free(&parser_); }

  /// Takes one line, and returns whether that ended a row.
  bool take(const std::string& line) {
    if (std::exchange(has_ended_, false)) cells.clear();
    csv_parse(&parser_, line.data(), line.size(), on_cell, on_end, this);
    if (!line.ends_with('\n')) csv_fini(&parser_, on_cell, on_end, this);
    return has_ended_;
  }

  std::vector<std::string> cells;

 private:
  static void on_cell(void* text, std::size_t size, void* self) {
    std::string& cell = static_cast<CellParser*>(self)->cells.emplace_back();
    if (size > 0)
      boost::trim_if(cell.assign(static_cast<const char*>(text), size),
                     [](char one) { return one == ' ' || one == '\t' || one == '\n'; });
  }
  static void on_end(int /*terminator*/, void* self) {
    static_cast<CellParser*>(self)->has_ended_ = true;
  }

  csv_parser parser_{};
  bool has_ended_ = false;
};

// Any kind of line end becomes "\n". The line is empty at the end of the file.
void read_line(std::streambuf& input, std::string& line) {
  line.clear();
  for (int next = input.sbumpc(); next != EOF && line.size() <= kMostRowBytes;
       next = input.sbumpc()) {
    if (next == '\r' && input.sgetc() == '\n') continue;
    line.push_back(next == '\r' ? '\n' : static_cast<char>(next));
    if (line.back() == '\n') return;
  }
}

void find_header(const std::string& line, std::string_view key_column,
                 std::optional<CellParser>& parser) {
  const auto is_key = [&](const std::string& cell) {
    return equal_ignoring_case(cell, key_column);
  };
  for (const char delimiter : {',', ';', '\t'}) {
    if (parser.emplace(delimiter).take(line) && std::ranges::any_of(parser->cells, is_key)) return;
  }
  parser.reset();
}

}  // namespace

void read_csv(const std::filesystem::path& file, std::string_view key_column,
              const CsvRow& on_header, const CsvRow& on_row) {
  std::ifstream stream = open_input(file);
  std::optional<CellParser> parser;
  std::string line;
  std::size_t row_bytes = 0;
  std::size_t fewest_cells = 0;
  for (std::size_t number = 1; read_line(*stream.rdbuf(), line), !line.empty() || row_bytes > 0;
       ++number) {
    const auto fail = [&](std::string_view problem) {
      throw InputError(
          fmt::format("{}: line {} {}", file.string(), number - (line.empty() ? 1 : 0), problem));
    };
    if (line.empty()) fail("breaks off, so the file is incomplete");
    if ((row_bytes += line.size()) > kMostRowBytes) fail("is in a row of more than 4 MiB");
    if (!simdjson::validate_utf8(line)) fail("is not UTF-8; save it as UTF-8");
    if (number == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (!parser) {
      find_header(line, key_column, parser);
      if (parser) on_header(number, parser->cells);
      fewest_cells = parser ? parser->cells.size() : 0;
    } else if (!parser->take(line)) {
      // A quoted cell goes on in the next line, unless this one is blank and stands alone.
      if (row_bytes > line.size() || line.find_first_not_of(" \t\n") != std::string::npos) continue;
    } else if (!std::ranges::all_of(parser->cells, &std::string::empty)) {
      // Some writers leave out empty cells at the end of a row, but then not only of the last.
      if (parser->cells.size() < fewest_cells && !line.ends_with('\n'))
        fail("breaks off, so the file is incomplete");
      fewest_cells = std::min(fewest_cells, parser->cells.size());
      on_row(number, parser->cells);
    }
    row_bytes = 0;
  }
  if (!parser)
    throw InputError(fmt::format("{}: no line names the column '{}'", file.string(), key_column));
}

}  // namespace npe::detail::inline support
