#include "importers/ops_report.hpp"

#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <map>
#include <regex>
#include <unordered_map>

#include "support/arithmetic.hpp"
#include "support/csv.hpp"
#include "support/fields.hpp"
#include "support/text.hpp"
#include "support/thresholds.hpp"

namespace npe::detail::importers {
namespace {

constexpr std::string_view kCallCount = "GLOBAL CALL COUNT";
constexpr std::string_view kKernelNs = "DEVICE KERNEL DURATION [ns]";
constexpr std::string_view kHostNs = "HOST DURATION [ns]";
constexpr std::string_view kGapNs = "OP TO OP LATENCY [ns]";
constexpr std::string_view kNoTime = "the row has no duration";
constexpr std::string_view kBadGap = "the gap is not a number, so it is left out";
constexpr std::string_view kDoubtful = "the other times of the row contradict its duration";
constexpr std::uint64_t kChipsPerId = 1024;
constexpr double kMostCores = kWidestGrid * kWidestGrid;
constexpr double kShortestKernelNs = 100;  // Less than any kernel needs to start and to end.
constexpr double kLongestNs = 1e18;
constexpr double kLargestCount = 0x1p64;
// Between a Wormhole's 1 GHz and a Blackhole's 1.35.
constexpr double kDividingClockGhz = 1.25;

// A long text is none of the short things that are looked for, and would overflow the matcher.
bool matches(std::string_view text, const std::regex& pattern, std::cmatch& found) {
  return text.size() < 100 && std::regex_match(text.begin(), text.end(), found, pattern);
}

std::optional<double> plain_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() && std::isfinite(value) ? std::optional(value)
                                                                           : std::nullopt;
}

class ReportReader {
 public:
  explicit ReportReader(OpsReport& report) : report_(report) {}

  void read_header(const std::vector<std::string>& names) {
    static const std::regex kTensor(R"((in|out)put_(\d{1,9})_.*)");
    static const std::regex kOfCall(
        R"(((in|out)put_\d|op code|op type|attributes|math fidelity|.*core count).*)");
    std::cmatch found;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::string name = lower_case(names[i]);
      columns_[name] = i;
      report_.columns.insert(name);
      if (matches(name, kOfCall, found)) call_columns_.push_back(i);
      if (matches(name, kTensor, found))
        tensors_[found[1] == "in" ? 0 : 1].insert(std::stoi(found[2]));
    }
    report_.has_calls = columns_.contains("op code") && !tensors_[0].empty();
  }

  void read_row(std::size_t line, const std::vector<std::string>& cells) {
    line_ = line;
    cells_ = &cells;
    const std::int64_t index = row_count_++;
    // Once any row has a type, those without one are totals and notes.
    if (text("OP TYPE").empty() && has_types_) return;
    if (!text("OP TYPE").empty() && !std::exchange(has_types_, true)) forget_rows();
    if (equal_ignoring_case(text("OP TYPE"), "signpost"))
      return report_.signposts.push_back({std::string(text("OP CODE")), index});
    ReportRow& row = report_.rows.emplace_back();
    row.origin.line = line;
    row.call.report_row = index;
    row.call.name = text(text("OP CODE").empty() ? "OP NAME" : "OP CODE");
    read_ids(row);
    row.may_be_cached = !equal_ignoring_case(text("PROGRAM CACHE HIT"), "false");
    if (!text("DEVICE ARCH").empty()) report_.archs.insert(lower_case(text("DEVICE ARCH")));

    // A tensor's memory begins with its chip, as in "DEV_3_DRAM_INTERLEAVED".
    std::string call;
    for (const std::size_t column : call_columns_) {
      const std::string_view cell = cell_at(column);
      call.append(cell.starts_with("DEV_") ? cell.substr(cell.find('_', 4) + 1) : cell)
          .push_back('\n');
    }
    const auto [known, is_new] = cells_of_call_.try_emplace(std::move(call), report_.cells.size());
    row.cells = known->second;
    if (is_new) report_.cells.push_back(read_cells());
    const CallCells& own = report_.cells[row.cells];
    row.origin.is_on_device =
        own.is_on_device && (row.call.id || has_types_ || !columns_.contains("device id"));
    std::string likeness = own.name;
    if (!own.outputs.empty()) append_bytes(own.outputs[0].shape, likeness);
    row.origin.likeness = std::hash<std::string>()(likeness);
    read_numbers(row);
    if (row.origin.is_on_device) check_time(row);
  }

  // A traced op is listed once with no time, for the recording, and again for each replay.
  void finish() {
    std::set<std::pair<std::optional<std::int64_t>, int>> replayed;
    for (const ReportRow& row : report_.rows) {
      if (row.call.metal_trace_id) replayed.emplace(row.call.id, row.call.chip);
    }
    std::erase_if(report_.rows, [&](const ReportRow& row) {
      return row.origin.damage == kNoTime && !row.call.metal_trace_id &&
             replayed.contains({row.call.id, row.call.chip});
    });
    check_order();
    report_.chips = latest_ns_.size();
    if (clocks_ghz_.empty()) return;
    std::ranges::sort(clocks_ghz_);
    report_.clocked_arch =
        clocks_ghz_[clocks_ghz_.size() / 2] > kDividingClockGhz ? "blackhole" : "wormhole_b0";
  }

 private:
  void forget_rows() {
    report_.rows.clear();
    report_.most_cores = 1;
  }

  // pandas and spreadsheets have their own ways to spell an empty cell.
  std::string_view cell_at(std::size_t column) const {
    constexpr auto kBlanks =
        std::to_array<std::string_view>({"-", "nan", "none", "null", "na", "<na>", "n/a", "#n/a"});
    const std::string_view cell =
        column < cells_->size() ? std::string_view((*cells_)[column]) : "";
    const auto is_it = [&](std::string_view blank) { return equal_ignoring_case(cell, blank); };
    return cell.size() <= 4 && std::ranges::any_of(kBlanks, is_it) ? "" : cell;
  }

  std::string_view text(std::string_view column) const {
    const auto found = columns_.find(lower_case(column));
    return found == columns_.end() ? "" : cell_at(found->second);
  }

  // A kernel's span lies within the firmware's, and holds that of each of its threads.
  static bool is_contradicted(const ReportRow& row, double firmware_ns) {
    constexpr double kRatio = 5;
    const double kernel_ns = row.call.kernel_ns.value_or(0);
    return kernel_ns > kRatio * std::max(firmware_ns, threshold::kShortestJudgedNs) ||
           kRatio * kernel_ns < row.compute_ns ||
           (firmware_ns < kLongestNs && kernel_ns < kShortestKernelNs);
  }

  // Within one replay a chip's ids rise, unless they start again for another run.
  void check_order() {
    using Queue = std::pair<int, std::optional<std::uint64_t>>;
    std::map<Queue, std::set<std::int64_t>> seen;
    std::map<Queue, std::int64_t> latest;
    std::int64_t falls = 0;
    for (const ReportRow& row : report_.rows) {
      const Queue queue{row.call.chip, row.call.metal_trace_id};
      const std::int64_t id = row.call.id.value_or(latest[queue]);
      const bool is_new = seen[queue].insert(id).second;
      falls += id < std::exchange(latest[queue], id) && is_new ? 1 : 0;
    }
    if (falls < 3) return;
    report_.problems.emplace_back(
        "its rows are not in the order of the run, so gaps are left out and signposts may mislead; "
        "use the report as the profiler wrote it");
    for (ReportRow& row : report_.rows) row.call.gap_ns.reset();
  }

  // A damaged time is recovered or set aside, and never believed.
  void check_time(ReportRow& row) {
    std::string ignored;
    std::optional<double>& kernel_ns = row.call.kernel_ns;
    std::optional<double>& gap_ns = row.call.gap_ns;
    const double spread_ns =
        number("DEVICE KERNEL FIRST TO LAST START [ns]", kLongestNs, ignored).value_or(0);
    const double firmware_ns =
        number("DEVICE FW DURATION [ns]", kLongestNs, ignored).value_or(kLongestNs);
    double& previous_ns = latest_ns_[row.call.chip];
    std::string_view& damage = row.origin.damage;
    const auto time_column = columns_.find(lower_case(kKernelNs));
    if (time_column != columns_.end() && cells_->size() == time_column->second + 1 &&
        report_.has_calls && call_columns_.back() >= cells_->size()) {
      damage = "the row breaks off, so its duration is set aside";
    } else if (!kernel_ns || *kernel_ns == 0) {
      damage = text(kKernelNs).empty()
                   ? kNoTime
                   : "the duration is not a positive number, so it is set aside";
    } else if (spread_ns > threshold::kStaleStartNs && 2 * spread_ns > *kernel_ns &&
               spread_ns < *kernel_ns) {
      damage = graph::kRecoveredTime;
      *kernel_ns -= spread_ns;
      if (gap_ns) *gap_ns = std::max(0.0, *gap_ns + spread_ns);
    } else if (gap_ns.value_or(0) < -(previous_ns + threshold::kStaleStartNs) ||
               *kernel_ns > (100 * firmware_ns) + threshold::kStaleStartNs) {
      damage = "a stale start stamp made the duration far too long, so it is set aside";
    } else if (!gap_ns && !text(kGapNs).empty()) {
      damage = kBadGap;
    } else if (is_contradicted(row, firmware_ns)) {
      damage = kDoubtful;
    }
    if (!damage.empty() && damage != graph::kRecoveredTime && damage != kBadGap &&
        damage != kDoubtful)
      kernel_ns = gap_ns = std::nullopt;
    previous_ns = kernel_ns.value_or(0);
  }

  std::string problem_with(std::string_view column, std::string_view expected) const {
    return fmt::format(
        "{}: line {}: '{}' is '{:.40}', not {}; save the report without number formats",
        report_.path.string(), line_, column, text(column), expected);
  }

  // The columns that are read hold whole numbers, so a comma before three digits is no decimal one.
  std::optional<double> number(std::string_view column, double highest,
                               std::string& problem) const {
    static const std::regex kGrouped("[1-9]\\d{0,2}((,| |\xC2\xA0|\xE2\x80\xAF)\\d{3})+");
    std::string digits = lower_case(text(column));
    if (digits.empty()) return std::nullopt;
    if (std::cmatch found; !plain_number(digits) && matches(digits, kGrouped, found))
      std::erase_if(digits, [](char one) { return one < '0' || one > '9'; });
    std::ranges::replace(digits, ',', '.');
    const std::optional<double> value = plain_number(digits);
    const double lowest = column == kGapNs ? -highest : 0;  // Programs may overlap.
    if (value && *value >= lowest && *value <= highest) return value;
    if (problem.empty())
      problem = problem_with(column,
                             value ? fmt::format("a number from {:.0f} to {:.0f}", lowest, highest)
                                   : "a plain number");
    return std::nullopt;
  }

  std::optional<std::uint64_t> id(std::string_view column, double highest) const {
    std::string problem;
    const std::optional<double> value = number(column, highest, problem);
    if (!problem.empty()) throw InputError(problem);
    if (!value) return std::nullopt;
    // A spreadsheet's 1.07E+09 has lost the digits that tell ops apart.
    const std::string_view mantissa = text(column).substr(0, text(column).find_first_of("eE"));
    const auto digits =
        std::ranges::count_if(mantissa, [](char one) { return one >= '0' && one <= '9'; });
    if (*value != std::floor(*value) || digits < std::ssize(fmt::format("{:.0f}", *value)))
      throw InputError(problem_with(column, "a whole number with all its digits"));
    return static_cast<std::uint64_t>(std::fmod(*value, 0x1p32));
  }

  void read_ids(ReportRow& row) const {
    static const std::regex kPointed(R"([1-9]\d{0,2}(\.\d{3})+)");
    for (const std::string_view column : {kCallCount, kKernelNs, kHostNs, kGapNs}) {
      if (std::cmatch found; text(column).find('.') != std::string_view::npos &&
                             matches(text(column), kPointed, found))
        throw InputError(problem_with(column, "a whole number: its point may separate thousands"));
    }
    const auto count = id(kCallCount, kLargestCount);
    const auto chip = id("DEVICE ID", kMostCores);
    if (!count || (!chip && columns_.contains("device id"))) return;  // It ran on the host.
    row.call.id = *count;
    // Since 2025 the count ends in the chip.
    row.call.chip = static_cast<int>(chip.value_or(
        *count >= kChipsPerId && report_.has_column("PROGRAM HASH") ? *count % kChipsPerId : 0));
    const auto trace = id("METAL TRACE ID", UINT32_MAX);
    const auto replay = id("METAL TRACE REPLAY SESSION ID", UINT32_MAX);
    if (trace && replay) row.call.metal_trace_id = *trace << 32U | *replay;
  }

  void read_numbers(ReportRow& row) {
    row.call.kernel_ns = number(kKernelNs, kLongestNs, row.problem);
    row.call.host_ns = number(kHostNs, kLongestNs, row.problem);
    row.call.gap_ns = number(kGapNs, kLargestCount, row.problem);
    for (const std::string_view column : {"AVAILABLE WORKER CORE COUNT", "CORE COUNT"})
      report_.most_cores = std::max<std::int64_t>(
          report_.most_cores,
          std::llround(number(column, kMostCores, report_.cores_problem).value_or(1)));
    std::string ignored;  // An analysis does without these.
    const auto optional = [&](std::string_view column) {
      return number(column, kLargestCount, ignored).value_or(0);
    };
    // A spreadsheet rounds long numbers, such as these, to a few digits.
    const auto is_whole = [&](std::string_view column) {
      return text(column).find_first_of("eE") == std::string_view::npos;
    };
    if (is_whole("HOST START TS"))
      row.call.host_start = number("HOST START TS", kLargestCount, ignored);
    row.compute_ns = std::max({optional("DEVICE TRISC0 KERNEL DURATION [ns]"),
                               optional("DEVICE TRISC1 KERNEL DURATION [ns]"),
                               optional("DEVICE TRISC2 KERNEL DURATION [ns]")});
    const double start = optional("DEVICE FW START CYCLE");
    const double end = optional("DEVICE FW END CYCLE");
    const double duration_ns = optional("DEVICE FW DURATION [ns]");
    if (std::min({start, end - start, duration_ns}) > 0 && is_whole("DEVICE FW START CYCLE") &&
        is_whole("DEVICE FW END CYCLE"))
      clocks_ghz_.push_back((end - start) / duration_ns);
  }

  void require_column(const std::string& name) const {
    if (!report_.has_column(name))
      throw InputError(fmt::format("the report has no column '{}'", name));
  }

  // An optional input that was not given has empty cells. A side reads "padded[logical]".
  // A further output may have no elements, as K and V do where only Q is split into heads.
  std::optional<TensorSpec> read_tensor(const std::string& name) const {
    static const std::regex kSide(R"((?:\d{1,18}\[)?([1-9]\d{0,17})(?:\.0)?\]?)");
    static const std::regex kPlace(R"(.*(DRAM|L1)\w{0,20}?_(INTERLEAVED|[A-Z]+)(_SHARDED)?)");
    std::vector<std::string_view> sides;
    for (const char axis : {'W', 'Z', 'Y', 'X'}) {
      const std::string column = fmt::format("{}_{}", name, axis);
      sides.push_back(text(text(column).empty() ? column + "_PAD[LOGICAL]" : column));
    }
    if (std::ranges::all_of(sides, &std::string_view::empty)) return std::nullopt;
    const auto is_zero = [](std::string_view side) { return side == "0" || side == "0[0]"; };
    if (name.starts_with("OUT") && name != "OUTPUT_0" && std::ranges::any_of(sides, is_zero))
      return std::nullopt;
    for (const char* ending : {"_LAYOUT", "_DATATYPE", "_MEMORY"}) require_column(name + ending);
    TensorSpec spec;
    std::cmatch found;
    for (const std::string_view side : sides) {
      if (!matches(side, kSide, found))
        throw InputError(fmt::format("the shape of {} is {}, not four whole numbers", name,
                                     fmt::join(sides, " x ")));
      spec.shape.push_back(std::stoll(found[1]));
    }
    if (!matches(text(name + "_MEMORY"), kPlace, found))
      throw InputError(name + " is in neither DRAM nor L1");
    const auto word = [&](const char* ending) {
      const std::string_view cell = text(name + ending);
      return lower_case(cell.substr(cell.find_last_of(":.") + 1));
    };
    at_place(name, [&] {
      spec.memory = {found[1] == "L1", value_named<Sharding>(found[2].str())};
      spec.type = value_named<DataType>(word("_DATATYPE"));
      spec.is_tiled = position_among(word("_LAYOUT"), {"tile", "row_major"}) == 0;
      spec.check();
    });
    return spec;
  }

  CallCells read_cells() const {
    CallCells call;
    call.name = text("OP CODE");
    call.code = code_of(text("OP CODE"));
    call.attributes = text("ATTRIBUTES");
    call.fidelity = text("MATH FIDELITY");
    call.compute_kernels = text("COMPUTE KERNEL SOURCE");
    call.data_kernels = text("DATA MOVEMENT KERNEL SOURCE");
    if (const auto cores = number("CORE COUNT", kMostCores, call.problem); cores >= 1)
      call.cores = std::llround(cores.value_or(1));
    if (const auto cores = number("AVAILABLE WORKER CORE COUNT", kMostCores, call.problem);
        cores >= 1)
      call.available_cores = std::llround(cores.value_or(1));
    call.is_on_device =
        text("OP TYPE").empty() || text("OP TYPE").find("device") != std::string_view::npos;
    for (const std::size_t side : {0, 1}) {
      for (const int position : tensors_[side]) {
        try {
          if (const auto spec =
                  read_tensor(fmt::format("{}PUT_{}", side == 0 ? "IN" : "OUT", position)))
            (side == 0 ? call.inputs : call.outputs).push_back(*spec);
        } catch (const InputError& error) {
          if (call.problem.empty()) call.problem = error.what();
        }
      }
    }
    if (call.problem.empty() && (call.inputs.empty() || call.outputs.empty()))
      call.problem = "the row lists no tensors";
    return call;
  }

  OpsReport& report_;
  std::unordered_map<std::string, std::size_t> columns_;  // By their names in lower case.
  std::vector<std::size_t> call_columns_;
  std::array<std::set<int>, 2> tensors_;  // The numbers of the inputs, and of the outputs.
  std::unordered_map<std::string, std::size_t> cells_of_call_;
  std::vector<double> clocks_ghz_;
  std::map<int, double> latest_ns_;  // The duration of each chip's latest call.
  bool has_types_ = false;
  std::int64_t row_count_ = 0;
  std::size_t line_ = 0;
  const std::vector<std::string>* cells_ = nullptr;
};

}  // namespace

std::string code_of(std::string_view name) {
  std::string code = lower_case(name.substr(name.rfind(':') + 1));
  for (const std::string_view ending : {"deviceoperation", "deviceop", "operation", "op"}) {
    if (code.ends_with(ending)) return code.substr(0, code.size() - ending.size());
  }
  return code;
}

OpsReport::OpsReport(std::filesystem::path file) : path(std::move(file)) {
  const std::string extension = lower_case(path.extension().string());
  if (is_workbook(extension))
    throw InputError(path.string() + " is a spreadsheet's workbook; save the report as CSV");
  ReportReader reader(*this);
  const auto read_header = [&](std::size_t /*line*/, const std::vector<std::string>& names) {
    reader.read_header(names);
    if (has_column("Op-to-Op Gap"))
      throw InputError(path.string() +
                       " is the output of tt-perf-report; give the ops_perf_results report that "
                       "it was made from");
    if (!has_column(kCallCount))
      throw InputError(fmt::format("{}: the report has no column '{}'", path.string(), kCallCount));
  };
  read_csv(path, {kCallCount, "OP CODE"}, read_header,
           std::bind_front(&ReportReader::read_row, &reader));
  reader.finish();
}

bool OpsReport::has_column(std::string_view name) const {
  return known_flow || columns.contains(lower_case(name));
}

CallCells CallCells::with_shape(const Shape& shape) const {
  CallCells changed = *this;
  for (auto* tensors : {&changed.inputs, &changed.outputs}) {
    for (TensorSpec& spec : *tensors) {
      for (std::size_t dim = 0; dim < shape.size(); ++dim) {
        if (spec.shape[dim] == outputs[0].shape[dim]) spec.shape[dim] = shape[dim];
      }
    }
  }
  return changed;
}

}  // namespace npe::detail::importers
