#include "trace/device_log.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <regex>

#include "npe/error.hpp"
#include "support/files.hpp"
#include "support/thresholds.hpp"
#include "trace/clocks.hpp"
#include "trace/json_records.hpp"
#include "trace/raw_event.hpp"

namespace npe::detail::trace {
namespace {

enum Column : std::uint8_t {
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
constexpr auto kColumnNames = std::to_array<std::string_view>(
    {"PCIe slot", "core_x", "core_y", "RISC processor type", "timer_id", "time[cycles since reset]",
     "data", "run host ID", "zone name", "type", "trace id", "trace id counter"});

// A file's lines that hold anything.
class Lines {
 public:
  explicit Lines(const std::filesystem::path& file) : stream_(open_input(file)) {}

  bool next() {
    for (++number; stream_.getline(buffer_.data(), std::ssize(buffer_)); ++number) {
      text.assign(buffer_.data(), stream_.gcount() - (stream_.eof() ? 0 : 1));
      if (text.find_first_not_of(", \t\r") != std::string::npos) return true;
    }
    if (!stream_.eof()) throw InputError("a line is longer than 64 KiB");
    return false;
  }

  std::string text;
  std::int64_t number = 0;

 private:
  std::ifstream stream_;
  std::string buffer_ = std::string(std::size_t{1} << 16U, ' ');
};

// A line's cells by column. Older logs lack the two last columns.
class Row {
 public:
  explicit Row(const std::string& header) {
    take(header);
    for (std::size_t i = 0; i < kColumnNames.size(); ++i) {
      places_[i] = 0;
      while (places_[i] < cells_.size() && text(static_cast<Column>(i)) != kColumnNames[i])
        ++places_[i];
      if (places_[i] < cells_.size()) continue;
      if (i < kTraceId) {
        throw InputError(fmt::format("no comma-separated column is named '{}'", kColumnNames[i]));
      }
      places_[i] = SIZE_MAX;
    }
  }

  void take(const std::string& line) {
    boost::split(cells_, line, [](char letter) { return letter == ','; });
  }

  std::string_view text(Column column) const {
    if (places_[column] >= cells_.size()) return {};
    const auto cell = cells_[places_[column]];
    const std::string_view all(cell.begin(), cell.end());
    const std::size_t first = all.find_first_not_of(" \t\r\"");
    return first == std::string_view::npos
               ? ""
               : all.substr(first, all.find_last_not_of(" \t\r\"") + 1 - first);
  }

  template <class Number>
  Number number(Column column, Number highest = std::numeric_limits<Number>::max() / 2) const {
    const std::string_view digits = text(column);
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error == std::errc() && end == digits.end() && value <= static_cast<std::uint64_t>(highest))
      return static_cast<Number>(value);
    throw InputError(fmt::format("'{}' is '{:.30}', not a whole number with all its digits",
                                 kColumnNames[column], digits));
  }

 private:
  std::vector<boost::iterator_range<std::string::const_iterator>> cells_;
  std::array<std::size_t, kColumnNames.size()> places_{};
};

// Kernels name workers by translated coordinates, which count the live lines in order.
std::optional<int> physical_line(int translated, int start_translated, int start,
                                 const std::vector<int>& live, const std::vector<int>& all) {
  const auto index_in = [](const std::vector<int>& lines, int line) {
    return std::ranges::lower_bound(lines, line) - lines.begin();
  };
  const auto steps = translated > all.back()
                         ? translated - start_translated
                         : index_in(all, translated) - index_in(all, start_translated);
  const auto index = index_in(live, start) + steps;
  return index >= 0 && index < std::ssize(live) ? std::optional(live[index]) : std::nullopt;
}

void complete(Event& event, RawEvent raw, const device::Device& device) {
  event.posted |= raw.posted && !is_read(event.action);
  if (event.action != Action::semaphore_multicast || event.corner.present()) return;
  const device::Device whole = device.unharvested();
  const auto x = physical_line(raw.corner.x, raw.remote.x, event.remote.x, device.worker_columns(),
                               whole.worker_columns());
  const auto y = physical_line(raw.corner.y, raw.remote.y, event.remote.y, device.worker_rows(),
                               whole.worker_rows());
  if (x && y) event.corner = PackedCoord::from({*x, *y});
}

}  // namespace

DeviceLog::DeviceLog(const std::filesystem::path& file) {
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) return;
  try {
    read(file);
  } catch (const InputError& error) {
    runs_.clear();
    warnings_.add("side-file-unreadable", [&] {
      return fmt::format("{}: {}. The file was ignored, so compute threads' times are not known",
                         file.filename().string(), error.what());
    });
  }
}

void DeviceLog::read(const std::filesystem::path& file) {
  std::error_code unknown_size;
  if (std::filesystem::file_size(file, unknown_size) > kMaxFileBytes && !unknown_size)
    throw InputError("the file is larger than 64 GiB");
  Lines lines(file);
  std::string& line = lines.text;
  if (!lines.next()) throw InputError("the file is empty");
  line.resize(std::min<std::size_t>(line.size(), 1000));
  static const std::regex kClock(R"(CHIP_FREQ\[MHz\]: *(\d{1,5})\b)");
  if (std::smatch match; std::regex_search(line, match, kClock)) clock_mhz_ = std::stoi(match[1]);
  try {
    lines.next();
    Row row(line);
    if (!lines.next()) throw InputError("no record follows the header");
    do {
      row.take(line);
      if (!row.text(kPhase).starts_with("ZONE_") && !row.text(kPhase).starts_with("TS_"))
        throw InputError(
            "'type' is no kind of record, so the cells have shifted; a number may have thousands "
            "separators");
      const bool is_event = row.number<int>(kTimer) == kNocEventTimer;
      const std::string_view zone = row.text(kZone);
      const auto data = is_event ? row.number<std::uint64_t>(kData, UINT64_MAX) : 0;
      if (is_event ? !RawEvent::unpack(data).adds_to_trace()
                   : !zone.ends_with("-KERNEL") && !zone.starts_with("CB-COMPUTE-"))
        continue;
      std::optional<std::uint64_t> trace_id;
      if (!row.text(kTraceId).empty())
        trace_id =
            (row.number<std::uint64_t>(kTraceId) << 32U) | row.number<std::uint64_t>(kReplay);
      Kernel& kernel = runs_[{row.number<int>(kChip), row.number<std::int64_t>(kRun), trace_id}][{
          {row.number<int>(kCoreX), row.number<int>(kCoreY)}, std::string(row.text(kProc))}];
      const auto time = row.number<Cycle>(kTime);
      if (is_event) {
        kernel.events[time] = data;
      } else if (zone.starts_with("CB-")) {
        kernel.waiting_cycles = row.number<Cycle>(kData);
      } else {
        kernel.start = std::min(kernel.start, time);
        kernel.end = std::max(kernel.end, time);
      }
    } while (lines.next());
  } catch (const InputError& error) {
    throw InputError(fmt::format("line {}: {}", lines.number, error.what()));
  }
}

const DeviceLog::Kernels* DeviceLog::kernels_of(const OpFiles& op, int chip) const {
  const auto file = std::ranges::find(op.files, chip, &OpFile::chip);
  if (file == op.files.end()) return nullptr;
  const auto run = runs_.find({chip, file->run_host_id.value_or(0), op.metal_trace_id});
  return run == runs_.end() ? nullptr : &run->second;
}

// A log that an earlier run left has the same ids, but other times.
const DeviceLog::Kernel* DeviceLog::same_kernel(const Kernels* kernels, const Stream& stream) {
  if (kernels == nullptr || !kernels->contains({stream.core, stream.proc})) return nullptr;
  const Kernel& kernel = kernels->at({stream.core, stream.proc});
  const auto [first, last] = std::ranges::minmax(stream.events, {}, &Event::time);
  const bool is_as_long =
      kernel.start < kernel.end &&
      std::abs(kernel.end - kernel.start - (last.time - first.time)) <= threshold::kJitterCycles;
  return is_as_long ? &kernel : nullptr;
}

void DeviceLog::complete_events(const OpFiles& op, const device::Device& device,
                                Trace& trace) const {
  trace.warnings.merge(warnings_);
  trace.is_from_simulator = clock_mhz_ == 0;
  for (Stream& stream : trace.streams) {
    const Kernel* kernel = same_kernel(kernels_of(op, stream.chip), stream);
    if (kernel == nullptr || kernel->events.empty()) continue;
    const Cycle offset = kernel->start - std::ranges::min(stream.events, {}, &Event::time).time;
    for (Event& event : stream.events) {
      const auto raw = kernel->events.find(event.time + offset);
      if (raw != kernel->events.end()) complete(event, RawEvent::unpack(raw->second), device);
    }
  }
}

void DeviceLog::add_compute_spans(const OpFiles& op, Trace& trace) const {
  std::map<int, Cycle> offsets;  // By chip, from the log's time to the trace's.
  for (const Stream& stream : trace.streams) {
    if (const Kernel* kernel = same_kernel(kernels_of(op, stream.chip), stream))
      offsets.try_emplace(stream.chip, stream.events.front().time - kernel->start);
  }
  for (const auto& [chip, offset] : offsets) {
    std::map<Coord, std::vector<const Kernel*>> threads;
    for (const auto& [place, kernel] : *kernels_of(op, chip)) {
      if (place.second.starts_with("TRISC") && kernel.start < kernel.end)
        threads[place.first].push_back(&kernel);
    }
    for (const auto& [core, kernels] : threads) {
      ComputeSpan span{device::kMaxCycles, 0, std::nullopt};
      std::optional<Cycle> waiting_cycles;
      for (const Kernel* kernel : kernels) {
        span.start = std::clamp<Cycle>(kernel->start + offset, 0, span.start);
        span.end = std::clamp<Cycle>(kernel->end + offset, span.end, device::kMaxCycles);
        if (kernel->waiting_cycles)
          waiting_cycles =
              waiting_cycles.value_or(0) + std::min(*kernel->waiting_cycles, device::kMaxCycles);
      }
      // Unpacking and packing are separate threads, whose waits can overlap.
      if (waiting_cycles && *waiting_cycles < span.end - span.start)
        span.busy_cycles = span.end - span.start - *waiting_cycles;
      trace.compute_spans[{chip, core}] = span;
    }
  }
}

void add_reported_spans(const OpFiles& op, double clock_ghz, Trace& trace) {
  if (!trace.compute_spans.empty()) return;
  const auto cycles_of = [&](double ns) {
    return device::whole_cycles(
        std::clamp(ns * clock_ghz, 0.0, static_cast<double>(device::kMaxCycles)));
  };
  for (const auto& [chip, span] : chip_spans(trace)) {
    const auto file = std::ranges::find(op.files, chip, &OpFile::chip);
    if (file == op.files.end()) continue;
    const auto& durations = file->durations;
    if (!durations) continue;
    const Cycle compute_cycles = cycles_of(durations->compute_ns);
    const Cycle end = span.first + std::max(compute_cycles, cycles_of(durations->kernel_ns));
    if (end <= span.last + threshold::kPromptCycles || compute_cycles <= span.last - span.first)
      continue;
    // The report does not say on which core, so it is the one whose data moves longest.
    const Stream& last =
        *std::ranges::max_element(trace.streams, {}, [&, &own = chip](const Stream& one) {
          return one.chip == own ? one.events.back().time : -1;
        });
    trace.compute_spans[{chip, last.core}] = {end - compute_cycles, end, std::nullopt};
  }
}

}  // namespace npe::detail::trace
