#pragma once

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "npe/error.hpp"

// The columns of `profile_log_device.csv`.
namespace npe::detail::trace {

enum LogColumn : std::uint8_t {
  kChip,
  kCoreX,
  kCoreY,
  kProc,
  kTimer,
  kTime,
  kData,
  kRun,
  kZone,
  kPhase,
  kTraceId,
  kReplay
};
inline constexpr auto kColumnNames = std::to_array<std::string_view>(
    {"PCIe slot", "core_x", "core_y", "RISC processor type", "timer_id", "time[cycles since reset]",
     "data", "run host ID", "zone name", "type", "trace id", "trace id counter"});

/// A line's cells by column. Older logs lack the two last columns.
class LogRow {
 public:
  explicit LogRow(std::string_view header) : starts_(header.size() + 2) {
    take(header);
    std::size_t needed_cells = 0;
    for (std::size_t i = 0; i < kColumnNames.size(); ++i) {
      places_[i] = 0;
      while (places_[i] < cells_ && text(static_cast<LogColumn>(i)) != kColumnNames[i])
        ++places_[i];
      if (places_[i] < cells_) {
        needed_cells = std::max(needed_cells, places_[i] + 1);
      } else if (i < kTraceId) {
        throw InputError(fmt::format("no comma-separated column is named '{}'", kColumnNames[i]));
      } else {
        places_[i] = SIZE_MAX;
      }
    }
    starts_.resize(needed_cells + 1);
  }

  /// The line must outlive its use. The cells after the last known column hold long paths, and are
  /// not looked at.
  void take(std::string_view line) {
    line_ = line;
    std::size_t cells = 0;
    const std::size_t wanted = starts_.size() - 1;
    for (std::uint32_t i = 0; i < line.size() && cells < wanted; ++i) {
      starts_[cells + 1] = i + 1;
      cells += line[i] == ',' ? 1 : 0;
    }
    if (cells < wanted) starts_[++cells] = line.size() + 1;
    cells_ = cells;
  }

  std::string_view text(LogColumn column) const {
    const std::size_t place = places_[column];
    if (place >= cells_) return {};
    const auto is_padding = [](char one) {
      return one <= '"' && (one == ' ' || one == '\t' || one == '\r' || one == '"');
    };
    std::string_view cell(line_.data() + starts_[place], starts_[place + 1] - starts_[place] - 1);
    while (!cell.empty() && is_padding(cell.front())) cell.remove_prefix(1);
    while (!cell.empty() && is_padding(cell.back())) cell.remove_suffix(1);
    return cell;
  }

  template <class Number>
  Number number(LogColumn column, Number highest = std::numeric_limits<Number>::max() / 2) const {
    const std::string_view digits = text(column);
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error == std::errc() && end == digits.end() && value <= static_cast<std::uint64_t>(highest))
      return static_cast<Number>(value);
    throw InputError(fmt::format("'{}' is '{:.30}', not a whole number with all its digits",
                                 kColumnNames[column], digits));
  }

 private:
  std::string_view line_;
  std::vector<std::uint32_t> starts_;  // Of each cell, and of the one after the last.
  std::size_t cells_ = 0;
  std::array<std::size_t, kColumnNames.size()> places_{};
};

}  // namespace npe::detail::trace
