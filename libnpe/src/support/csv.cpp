#include "support/csv.hpp"

#include <csv.h>
#include <fmt/format.h>
#include <simdjson.h>
#include <zlib.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <memory>
#include <optional>
#include <utility>

#include "npe/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace npe::detail::inline support {
namespace {

constexpr std::size_t kMostRowBytes = std::size_t{4} << 20U;
constexpr std::string_view kBreaksOff = "breaks off, so the file is incomplete";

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

// zlib passes a file that is not compressed through as it is.
class LineReader {
 public:
  explicit LineReader(const std::filesystem::path& file)
      : name_(file.string()), file_(nullptr, gzclose) {
    open_input(file);
    file_.reset(gzopen(name_.c_str(), "rb"));
    if (!file_) throw InputError("cannot read " + name_);
  }

  /// Any kind of line end becomes "\n". The line is empty at the end of the file.
  void read(std::string& line) {
    line.clear();
    while (line.size() <= kMostRowBytes && (!rest_.empty() || fill())) {
      if (std::exchange(follows_return_, false) && rest_.front() == '\n') rest_.remove_prefix(1);
      const auto* const end =
          std::ranges::find_if(rest_, [](char one) { return one == '\n' || one == '\r'; });
      line.append(rest_.begin(), end);
      rest_ = {end, rest_.end()};
      if (rest_.empty()) continue;
      follows_return_ = rest_.front() == '\r';
      rest_.remove_prefix(1);
      return line.push_back('\n');
    }
  }

 private:
  bool fill() {
    const int size = gzread(file_.get(), chunk_.data(), static_cast<unsigned>(chunk_.size()));
    int error = Z_OK;
    gzerror(file_.get(), &error);
    if (size < 0 || (size == 0 && error != Z_OK))
      throw InputError(name_ + ": the compressed file is damaged or incomplete");
    rest_ = {chunk_.data(), static_cast<std::size_t>(size)};
    return size > 0;
  }

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::string chunk_ = std::string(std::size_t{1} << 16U, ' ');
  std::string_view rest_;
  bool follows_return_ = false;
};

// Finds the header among the first lines, and then gathers the lines into rows.
class Table {
 public:
  Table(const std::vector<std::string_view>& key_columns, const CsvRow& on_header,
        const CsvRow& on_row)
      : key_columns_(key_columns), on_header_(on_header), on_row_(on_row) {}

  /// Returns what is wrong with the line, if anything.
  std::string_view take(std::size_t number, const std::string& line) {
    row_bytes_ += line.size();
    if (row_bytes_ > kMostRowBytes) return "is in a row of more than 4 MiB";
    if (!simdjson::validate_utf8(line)) return "is not UTF-8; save it as UTF-8";
    if (!parser_) {
      find_header(number, line);
    } else if (!parser_->take(line)) {
      // A quoted cell goes on in the next line, unless this one is blank and stands alone.
      if (row_bytes_ > line.size() || line.find_first_not_of(" \t\n") != std::string::npos)
        return {};
    } else if (!std::ranges::all_of(parser_->cells, &std::string::empty)) {
      // Some writers leave out empty cells at the end of a row, but then not only of the last.
      if (parser_->cells.size() < fewest_cells_ && !line.ends_with('\n')) return kBreaksOff;
      fewest_cells_ = std::min(fewest_cells_, parser_->cells.size());
      on_row_(number, parser_->cells);
    }
    row_bytes_ = 0;
    return {};
  }

  bool has_header() const { return parser_.has_value(); }
  bool is_within_row() const { return row_bytes_ > 0; }

 private:
  void find_header(std::size_t number, const std::string& line) {
    for (const char delimiter : {',', ';', '\t'}) {
      CellParser& parser = parser_.emplace(delimiter);
      parser.take(line);
      if (std::ranges::find_first_of(parser.cells, key_columns_, equal_ignoring_case) ==
          parser.cells.end())
        continue;
      fewest_cells_ = parser.cells.size();
      return on_header_(number, parser.cells);
    }
    parser_.reset();
  }

  const std::vector<std::string_view>& key_columns_;
  const CsvRow& on_header_;
  const CsvRow& on_row_;
  std::optional<CellParser> parser_;
  std::size_t row_bytes_ = 0;
  std::size_t fewest_cells_ = 0;
};

}  // namespace

void read_csv(const std::filesystem::path& file, const std::vector<std::string_view>& key_columns,
              const CsvRow& on_header, const CsvRow& on_row) {
  LineReader lines(file);
  Table table(key_columns, on_header, on_row);
  std::string line;
  std::size_t number = 0;
  std::string_view problem;
  for (lines.read(line); !line.empty() && problem.empty(); lines.read(line)) {
    if (++number == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    problem = table.take(number, line);
  }
  if (problem.empty() && table.is_within_row()) problem = kBreaksOff;
  if (!problem.empty())
    throw InputError(fmt::format("{}: line {} {}", file.string(), number, problem));
  if (!table.has_header())
    throw InputError(
        fmt::format("{}: no line names the column '{}'", file.string(), key_columns.front()));
}

}  // namespace npe::detail::inline support
