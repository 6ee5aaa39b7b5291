#include "writers/device_log_writer.hpp"

#include <algorithm>
#include <fstream>

#include "trace/raw_event.hpp"
#include "writers/text_sink.hpp"

namespace npe::detail::writers {
namespace {

// Translated coordinates count the live workers, from beyond the physical grid.
trace::RawEvent raw_event_of(const program::Transfer& transfer, const program::Program& program) {
  constexpr int kFirstTranslated = 18;
  const auto translated = [&](Coord at) {
    const auto index = [](const std::vector<int>& lines, int line) {
      return kFirstTranslated +
             static_cast<int>(std::ranges::lower_bound(lines, line) - lines.begin());
    };
    return Coord{index(program.device().worker_columns(), at.x),
                 index(program.device().worker_rows(), at.y)};
  };
  trace::RawEvent event{.posted = transfer.posted};
  if (transfer.kind == TransferKind::multicast && transfer.only_signals()) {
    event.remote = translated(program.rectangle(transfer).first);
    event.corner = translated(program.rectangle(transfer).last);
  }
  return event;
}

void write_rows(TextSink& out, const run::Run& run, std::size_t index, std::int64_t op_id) {
  const program::Processor& processor = run.program.processors[index];
  const engine::ProcessorOutcome& outcome = run.outcome.processors[index];
  const bool computes = processor.name.starts_with("TRISC");
  if (!computes && processor.name != "BRISC" && processor.name != "NCRISC") return;
  const std::string name = computes ? "TRISC" : processor.name;
  const int chip = run.chip_of(processor.tile);
  const Coord at = run.device().coord(processor.tile);
  const auto row = [&](int timer, Cycle time, std::uint64_t data, std::string_view zone,
                       std::string_view type) {
    const bool is_thread = processor.name.size() == 7 && std::isdigit(processor.name.back()) != 0;
    out.print("{},{},{},{},{},{},{},{},,,{},{},0,,\n", chip, at.x, at.y,
              computes ? fmt::format("TRISC_{}", is_thread ? processor.name.back() : '1') : name,
              timer, kFirstTimestamp + time, data, (op_id * 1024) + chip, zone, type);
    out.write_out_if_full();
  };
  row(0, processor.start, 0, name + "-KERNEL", "ZONE_START");
  for (std::size_t i = 0; i < processor.steps.size(); ++i) {
    const auto* transfer = processor.steps[i].as<program::Transfer>();
    const trace::RawEvent event =
        transfer ? raw_event_of(*transfer, run.program) : trace::RawEvent();
    if (event.adds_to_trace())
      row(trace::kNocEventTimer, outcome.step_times[i].entered, event.pack(), "", "TS_DATA");
  }
  row(0, outcome.end, 0, name + "-KERNEL", "ZONE_END");
  if (computes)
    row(0, outcome.end, outcome.time.waiting_cycles, "CB-COMPUTE-WAIT-FRONT", "ZONE_TOTAL");
}

}  // namespace

void add_to_device_log(const std::filesystem::path& file, const run::Run& run, std::int64_t op_id) {
  TextSink out(file, false);
  out.print(
      "ARCH: {}, CHIP_FREQ[MHz]: {}\nPCIe slot, core_x, core_y, RISC processor type, timer_id, "
      "time[cycles since reset], data, run host ID, trace id, trace id counter, zone name, type, "
      "source line, source file, meta data\n",
      run.device().arch, device::whole_cycles(1000 * run.device().constants.clock_ghz));
  std::ifstream earlier(file);
  int number = 0;
  for (std::string line; std::getline(earlier, line);) {
    const auto is_own = [&](int chip) {
      return line.find(fmt::format(",{},,,", (op_id * 1024) + chip)) != std::string::npos;
    };
    if (++number > 2 && std::ranges::none_of(run.program.chips, is_own)) out.print("{}\n", line);
    out.write_out_if_full();
  }
  for (std::size_t i = 0; i < run.program.processors.size(); ++i) write_rows(out, run, i, op_id);
  out.commit();
}

}  // namespace npe::detail::writers
