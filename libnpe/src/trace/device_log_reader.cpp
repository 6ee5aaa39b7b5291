#include "trace/device_log_reader.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <regex>
#include <set>

#include "support/parallel.hpp"
#include "trace/json_records.hpp"
#include "trace/lines.hpp"
#include "trace/log_row.hpp"
#include "trace/raw_event.hpp"

namespace npe::detail::trace {
namespace {

constexpr std::streamoff kLogBlockBytes = 1 << 20;

using Runs = std::map<DeviceLog::RunKey, DeviceLog::Kernels>;

// A kernel whose rows do not follow each other is listed again, until join_kernels().
void add_row(const LogRow& row, Runs& runs, Runs::iterator& latest) {
  if (!row.text(kPhase).starts_with("ZONE_") && !row.text(kPhase).starts_with("TS_"))
    throw InputError(
        "'type' is no kind of record, so the cells have shifted; a number may have thousands "
        "separators");
  const bool is_event = row.number<int>(kTimer) == kNocEventTimer;
  const std::string_view zone = row.text(kZone);
  const auto data = is_event ? row.number<std::uint64_t>(kData, UINT64_MAX) : 0;
  if (is_event ? !RawEvent::unpack(data).adds_to_trace()
               : !zone.ends_with("-KERNEL") && !zone.starts_with("CB-COMPUTE-"))
    return;
  std::optional<std::uint64_t> trace_id;
  if (!row.text(kTraceId).empty())
    trace_id = (row.number<std::uint64_t>(kTraceId) << 32U) | row.number<std::uint64_t>(kReplay);
  const DeviceLog::RunKey key{row.number<int>(kChip), row.number<std::int64_t>(kRun), trace_id};
  if (latest == runs.end() || latest->first != key) latest = runs.try_emplace(key).first;
  DeviceLog::Kernels& kernels = latest->second;
  const std::pair place(Coord{row.number<int>(kCoreX), row.number<int>(kCoreY)}, row.text(kProc));
  if (kernels.empty() || kernels.back().place() != place)
    kernels.push_back({place.first, std::string(place.second)});
  LoggedKernel& kernel = kernels.back();
  const auto time = row.number<Cycle>(kTime);
  if (is_event) {
    kernel.events.emplace_back(time, data);
  } else if (zone.starts_with("CB-")) {
    kernel.waiting_cycles = row.number<Cycle>(kData);
  } else {
    kernel.start = std::min(kernel.start, time);
    kernel.end = std::max(kernel.end, time);
  }
}

// Leaves one kernel for each place, in order. Of two totals of its waits, the later holds.
void join_kernels(DeviceLog::Kernels& kernels) {
  std::vector<LoggedKernel*> order(kernels.size());
  std::ranges::transform(kernels, order.begin(), [](LoggedKernel& one) { return &one; });
  std::ranges::stable_sort(order, {}, &LoggedKernel::place);
  DeviceLog::Kernels joined;
  joined.reserve(kernels.size());
  for (LoggedKernel* part : order) {
    if (joined.empty() || joined.back().place() != part->place()) {
      joined.push_back(std::move(*part));
      continue;
    }
    LoggedKernel& kernel = joined.back();
    kernel.start = std::min(kernel.start, part->start);
    kernel.end = std::max(kernel.end, part->end);
    if (part->waiting_cycles) kernel.waiting_cycles = part->waiting_cycles;
    kernel.events.insert(kernel.events.end(), part->events.begin(), part->events.end());
  }
  for (LoggedKernel& kernel : joined) std::ranges::sort(kernel.events);
  joined.shrink_to_fit();
  kernels = std::move(joined);
}

}  // namespace

class DeviceLogReader::Reading {
 public:
  explicit Reading(std::filesystem::path file) : file_(std::move(file)) {}

  const DeviceLog& finish(const Control& control) {
    if (is_finished_) return log_;
    std::unique_lock held = lock(mutex_, control);
    if (!is_open_) open();
    held.unlock();
    const std::size_t threads = std::min<std::size_t>(thread_count(control.jobs), blocks_.size());
    run_parallel(threads, control, [&](std::size_t /*thread*/, const Control& own) {
      for (std::size_t i = next_block_++; i < blocks_.size(); i = next_block_++) read(i, own);
    });
    // This waits for the other threads' blocks, and makes up for any thread that was stopped.
    for (std::size_t i = 0; i < blocks_.size(); ++i) read(i, control);
    held = lock(mutex_, control);
    if (!is_finished_) join_blocks();
    is_finished_ = true;
    return log_;
  }

 private:
  struct Block {
    std::timed_mutex mutex;
    bool is_read = false;
    Runs runs;
    std::int64_t lines = 0;  // Up to the one with the problem, if there is any.
    std::string problem;
  };

  void open() {
    std::error_code error;
    try {
      if (std::filesystem::exists(file_, error)) read_header();
    } catch (const InputError& problem) {
      ignore_file(problem.what());
    }
    is_open_ = true;
  }

  void read_header() {
    std::error_code unknown_size;
    const std::uintmax_t size = std::filesystem::file_size(file_, unknown_size);
    if (size > kMaxFileBytes && !unknown_size) throw InputError("the file is larger than 64 GiB");
    Lines& lines = first_lines_.emplace(file_);
    if (!lines.next()) throw InputError("the file is empty");
    const std::string line(lines.text.substr(0, 1000));
    static const std::regex kClock(R"(CHIP_FREQ\[MHz\]: *(\d{1,5})\b)");
    if (std::smatch match; std::regex_search(line, match, kClock))
      log_.clock_mhz = std::stoi(match[1]);
    try {
      header_.emplace(lines.next() ? lines.text : "");
      if (!lines.next()) throw InputError("no record follows the header");
    } catch (const InputError& error) {
      throw InputError(fmt::format("line {}: {}", lines.number, error.what()));
    }
    second_line_ = lines.offset();
    const auto rest = unknown_size ? 0 : static_cast<std::streamoff>(size) - second_line_;
    while (std::ssize(blocks_) <= std::max<std::streamoff>(0, rest) / kLogBlockBytes)
      blocks_.emplace_back();
  }

  std::streamoff start_of(std::size_t block) const {
    if (block == blocks_.size()) return INT64_MAX;
    return second_line_ + (static_cast<std::streamoff>(block) * kLogBlockBytes);
  }

  // The first block goes on where the header ended, which suits a file that cannot seek too.
  void read(std::size_t index, const Control& control) {
    Block& block = blocks_[index];
    control.report();
    const auto held = lock(block.mutex, control);
    if (block.is_read || index > damaged_block_) return;
    std::optional<Lines> later_lines;
    std::optional<Lines>& lines = index == 0 ? first_lines_ : later_lines;
    try {
      if (index > 0) lines.emplace(file_).seek(start_of(index));
      if (lines && header_) read_rows(*lines, *header_, index, block.runs);
    } catch (const InputError& error) {
      block.problem = error.what();
      damaged_block_ = std::min<std::size_t>(damaged_block_, index);
    }
    block.lines = lines ? lines->number : 0;
    block.is_read = true;
    lines.reset();
  }

  void read_rows(Lines& lines, LogRow row, std::size_t block, Runs& runs) const {
    const std::streamoff end = start_of(block + 1);
    auto latest = runs.end();
    for (bool has_row = block == 0 || lines.next(end); has_row; has_row = lines.next(end)) {
      row.take(lines.text);
      add_row(row, runs, latest);
    }
    for (auto& [key, kernels] : runs) join_kernels(kernels);
  }

  void join_blocks() {
    std::int64_t line = 0;
    std::set<DeviceLog::RunKey> in_several_blocks;
    for (Block& block : blocks_) {
      line += block.lines;
      if (!block.problem.empty())
        return ignore_file(fmt::format("line {}: {}", line, block.problem));
      log_.runs.merge(block.runs);
      for (auto& [key, kernels] : std::exchange(block.runs, {})) {
        std::ranges::move(kernels, std::back_inserter(log_.runs[key]));
        in_several_blocks.insert(key);
      }
    }
    for (const DeviceLog::RunKey& key : in_several_blocks) join_kernels(log_.runs[key]);
  }

  void ignore_file(std::string_view problem) {
    log_.runs.clear();
    log_.warnings.add("side-file-unreadable", [&] {
      return fmt::format("{}: {}. The file was ignored, so compute threads' times are not known",
                         file_.filename().string(), problem);
    });
  }

  std::filesystem::path file_;
  std::timed_mutex mutex_;  // For opening and joining.
  bool is_open_ = false;
  std::atomic<bool> is_finished_ = false;
  std::optional<Lines> first_lines_;  // At the first record.
  std::optional<LogRow> header_;
  std::streamoff second_line_ = 0;  // Of the records.
  std::deque<Block> blocks_;
  std::atomic<std::size_t> next_block_ = 0;
  std::atomic<std::size_t> damaged_block_ = SIZE_MAX;  // Later ones need not be read.
  DeviceLog log_;
};

DeviceLogReader::DeviceLogReader(std::filesystem::path file)
    : reading_(std::make_unique<Reading>(std::move(file))) {}

DeviceLogReader::~DeviceLogReader() = default;

const DeviceLog& DeviceLogReader::read(const Control& control) const {
  return reading_->finish(control);
}

}  // namespace npe::detail::trace
